"""Access files (mdb and accdb), written with no Microsoft driver. `writer` is the way in."""
