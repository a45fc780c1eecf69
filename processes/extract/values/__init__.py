"""Converts columns to declared types, exactly or not at all."""
