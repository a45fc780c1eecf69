"""One file with all that an installation needs to come back, and the way back from it."""
