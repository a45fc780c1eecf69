"""Keeps the text of a CSV file from running when a spreadsheet opens it."""

import re

# What a spreadsheet would run: "=...", or a sign followed by a function call, a DDE link or a sheet reference.
FORMULA = r"(?s)^(=|[-+@].*([A-Za-z][A-Za-z0-9_.]*\(|[|!]))"


def kept_as_text(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(FORMULA, text) else text
