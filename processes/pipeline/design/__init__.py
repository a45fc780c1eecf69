"""What the designer asks about a sample, and the edits that it makes to a layout. It needs no Django."""
