"""PDF files: their pages, laid out as lines for `report`, and read as a table by `pdf_table`."""
