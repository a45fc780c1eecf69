"""Reads files into typed Arrow rows.

`layout` holds the settings, `reading` runs the reader of a file's record type, and `shaping` gives the columns their
declared names and types. Each record type has a folder, and a line in `record_types`.
"""
