"""Writes rows as a fixed-width layout reads them. No Django."""
