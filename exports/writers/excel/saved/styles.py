"""A workbook's cell styles. Old ones keep their numbers, and a new one is added only if none is like it."""

from copy import deepcopy

from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_REVERSE, is_date_format

from exports.writers.excel.parts import FIRST_CUSTOM_FORMAT
from exports.writers.excel.saved.package import Element, add_child, child, tag_of

# Dates in the languages of East Asia, whose codes a workbook does not spell out.
LOCAL_DATES = {*range(27, 37), *range(50, 59)}


class Styles:
    def __init__(self, root: Element) -> None:
        self.root = root
        self._styles = child(root, "cellXfs", after=("numFmts", "fonts", "fills", "borders", "cellStyleXfs"))
        if not len(self._styles):
            add_child(self._styles, "xf")

    def is_general(self, style: int) -> bool:
        return self._code(style).casefold() == "general"

    def is_date(self, style: int) -> bool:
        return is_date_format(self._code(style))

    def with_format(self, style: int, code: str) -> int:
        if self._code(style) == code:
            return style
        codes = self._codes()
        number = next((n for n, known in codes.items() if known == code), BUILTIN_FORMATS_REVERSE.get(code))
        if number is None:
            # Conditional formats have numbers from the same series.
            taken = (int(each.get("numFmtId")) for each in self.root.iter("{*}numFmt"))
            number = max(FIRST_CUSTOM_FORMAT, max(taken, default=0) + 1)
            formats = child(self.root, "numFmts", after=())
            add_child(formats, "numFmt", numFmtId=str(number), formatCode=code)
            formats.set("count", str(len(formats)))
        return self._like(style, numFmtId=str(number), applyNumberFormat="1")

    def bold(self) -> int:
        fonts = child(self.root, "fonts", after=("numFmts",))
        font = deepcopy(fonts[0] if len(fonts) else add_child(fonts, "font"))
        font.insert(0, child(font, "b", after=()))
        font[0].attrib.clear()
        return self._like(0, fontId=str(_place_in(fonts, font)), applyFont="1")

    def _style(self, style: int) -> Element:
        return self._styles[style if style < len(self._styles) else 0]

    def _codes(self) -> dict[int, str]:
        return {int(f.get("numFmtId")): f.get("formatCode", "") for f in self.root.iterfind("{*}numFmts/{*}numFmt")}

    def _code(self, style: int) -> str:
        number = int(self._style(style).get("numFmtId", 0))
        return self._codes().get(number) or BUILTIN_FORMATS.get(14 if number in LOCAL_DATES else number, "0")

    def _like(self, style: int, **attributes: str) -> int:
        new = deepcopy(self._style(style))
        new.attrib.update(attributes)
        return _place_in(self._styles, new)


def _place_in(entries: Element, new: Element) -> int:
    """The number of the entry that is like `new`, which is added if there is none."""
    wanted = _described(new)
    for number, entry in enumerate(entries):
        if _described(entry) == wanted:
            return number
    entries.append(new)
    entries.set("count", str(len(entries)))
    return len(entries) - 1


def _described(entry: Element) -> list[tuple[str, dict[str, str]]]:
    return [(tag_of(each), dict(each.attrib)) for each in entry.iter("{*}*")]
