"""Small parts that files, databases and locations share, and that need no Django."""
