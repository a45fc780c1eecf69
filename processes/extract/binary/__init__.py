"""Mainframe files: records of bytes, with packed, zoned and binary numbers."""
