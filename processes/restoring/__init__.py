"""Notices that the database was restored, and makes it safe to go on with."""
