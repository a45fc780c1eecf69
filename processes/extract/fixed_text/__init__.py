"""Text files with a record a line, and columns by character position."""
