"""dBase files (dbf). `writer` is the way in."""
