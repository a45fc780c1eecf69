"""Moves runs and jobs on: starts a run, and does all that follows when a job or a run ends."""
