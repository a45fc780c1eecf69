"""Delivers staged rows to a project's exports."""
