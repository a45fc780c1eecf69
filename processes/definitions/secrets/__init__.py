"""Named secrets: their values, who uses them, and how what is written in a definition moves into them."""
