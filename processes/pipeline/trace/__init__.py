"""Finds delivered rows by their values, and follows each back to its record. Only indexes are written."""
