"""Which files and rows a setting means, and in which order: path patterns and filters."""
