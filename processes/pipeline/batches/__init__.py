"""Copies a large query in visible pieces. Each batch is a child of the project's job."""
