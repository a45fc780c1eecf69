"""Adding rows to a saved workbook and taking them out, with all that has to follow them."""
