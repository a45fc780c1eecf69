"""Decides whether prepared rows may be delivered."""
