"""The way of the data: read, check, transform, deliver, act. project.py has it from top to bottom."""
