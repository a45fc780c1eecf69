"""Tells which elements of a web page a browser does not show."""

import re
from collections.abc import Mapping

HIDING = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*(?:all|screen))", re.I)
COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)


class Hiding:
    """Knows an element's own attributes, and the page's rules for a class or an id, such as `span.key`."""

    def __init__(self) -> None:
        self._selectors: set[str] = set()
        self._is_from_excel = False

    def note_meta(self, attributes: Mapping[str, str]) -> None:
        if attributes.get("name", "").lower() == "generator":
            self._is_from_excel = attributes.get("content", "").startswith("Microsoft Excel")

    def note_styles(self, text: str) -> None:
        """Take in a style sheet. Rules within others, such as those for print alone, do not count."""
        around: list[str] = []
        pieces = re.split("([{}])", COMMENT.sub("", text))
        for before, brace in zip(pieces[::2], pieces[1::2], strict=False):
            if brace == "{":
                around.append(before)
            elif around:
                selectors = around.pop()
                if not around and HIDING.search(before):
                    self._selectors.update(map(str.strip, selectors.split(",")))

    def hides(self, tag: str, attributes: Mapping[str, str]) -> bool:
        if not attributes:
            return False
        style = attributes.get("style", "")
        # Excel marks so the end of a text that its column is too narrow to show. It is part of the value.
        if self._is_from_excel and (tag, style) == ("span", "display:none"):
            return False
        if "hidden" in attributes or HIDING.search(style):
            return True
        if not self._selectors or "display" in style:
            return False
        names = [f"#{attributes.get('id')}", *(f".{name}" for name in attributes.get("class", "").split())]
        return any(name in self._selectors or tag + name in self._selectors for name in names)
