"""What a home has done, written down outside the database, so that it outlasts a restore."""
