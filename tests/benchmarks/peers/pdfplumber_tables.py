"""Writes the table on each page of a PDF to a CSV, with the header once: pdfplumber_tables.py SOURCE TARGET"""

import csv
import sys
from pathlib import Path

import pdfplumber

with pdfplumber.open(sys.argv[1]) as document, Path(sys.argv[2]).open("w", newline="", encoding="utf-8") as file:
    for page in document.pages:
        rows = page.extract_table()[page.page_number > 1 :]
        csv.writer(file).writerows([cell.replace("\n", " ") for cell in row] for row in rows)
        page.close()
