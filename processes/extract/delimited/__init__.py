"""Delimited text. A fast parser in numpy takes the plain records, and an exact parser the rest."""
