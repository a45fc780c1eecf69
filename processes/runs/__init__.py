"""One run: its prerequisites, its size check, the jobs that it makes, and its verdict."""
