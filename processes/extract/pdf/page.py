"""What is printed on a page. Places are in points from its top left corner, with the page turned so that it reads."""

from msgspec import Struct

# Stands for a sign whose font does not say which character it is.
UNKNOWN = "\ufffd"
UNREADABLE = "It holds a sign for which the PDF's font names no character. Ask for a PDF from which text can be copied."
# The place across, and where it starts and ends.
Rule = tuple[float, float, float]


class Phrase(Struct, array_like=True, gc=False):
    """Words that were printed as one text, with single spaces between them."""

    text: str
    left: float
    right: float
    # The height of the font.
    size: float
    # Where each of its spaces starts and ends.
    spaces: list[tuple[float, float]]


class Line(Struct, array_like=True, gc=False):
    """The phrases on one baseline, from left to right."""

    y: float
    size: float
    phrases: list[Phrase]

    @property
    def text(self) -> str:
        return "  ".join(phrase.text for phrase in self.phrases)


class Page(Struct, array_like=True, tag=True):
    number: int
    height: float
    lines: list[Line] = []
    # Text that runs in another direction, such as a watermark.
    askew: list[str] = []
    # The width of most of its characters, if they are all as wide as each other, and else that of its digits.
    pitch: float = 0
    is_monospaced: bool = False
    across: list[Rule] = []
    down: list[Rule] = []
    # The upper and lower edges of shaded areas.
    shades: list[Rule] = []
    has_large_picture: bool = False


class End(Struct, array_like=True, tag=True):
    """Follows the last page, or says why there are no more."""

    fault: str = ""
