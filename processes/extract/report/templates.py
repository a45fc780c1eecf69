"""Takes a template's values out of a line."""

import re
from collections.abc import Callable

from exports.common.user_patterns import UserPattern
from processes.extract.column_matching import is_wanted
from processes.extract.report.masks import compile_masks
from processes.extract.report.moving_edges import UNMOVED, MovingEdges, moved
from processes.extract.report.settings import Carry, LineRule, ReportSettings, Template

Values = dict[str, str | None]
# A value that an edge cuts stands as this lone surrogate and the whole word, and goes wherever the value would.
CUT = "\udcfe"
# The places within a word or a number: between its letters or digits, at a mark that joins them, or at its sign.
WITHIN_WORD = (
    r"(?<=\w)(?=\w|[-./']\w)|(?<=\w[-./'])(?=\w)|(?<=\d)(?=[,:]\d|[-−+)>%])|(?<=\d[,:])(?=\d)"
    r"|(?<=[-−(<])(?<![-−]{2})(?=[$€£.]?\d)|(?<=[-−(][$€£])(?=\d)|(?<=[ (-][.,])(?=\d)"
)
# A space may part a number from its sign or its thousands. It is cut there if no other column reads the other part.
BEFORE_MARK = r"(?:(?<=\d)(?= (?:CR|D[RB]|-)(?!\S))|(?<=\d )(?=(?:CR|D[RB]|-)(?!\S)))"
BEHIND_PART = r"(?:(?<=\s- )(?=\d+[.,]\d)|(?:(?<=\s\d )|(?<=[\s-]\d\d )|(?<=[\s-]\d{3} ))(?=\d{3}(?: \d{3})*,\d))"


class RuleMatcher:
    """A rule, compiled. `search` gives a match for a line that meets it, and `names` the numbers of its groups."""

    def __init__(self, rule: LineRule) -> None:
        fits = compile_masks(rule.mask, rule.unless, rule.contains).match
        self.names: dict[str, int] = {}
        self.search: Callable[[str], re.Match[str] | None] = fits
        if rule.pattern is not None:
            pattern = UserPattern(rule.pattern)
            has_masks = rule.mask or rule.unless or rule.contains
            self.names = pattern.names
            self.search = (lambda text: fits(text) and pattern.search(text)) if has_masks else pattern.search


class TemplateMatcher:
    """A template with its rules compiled."""

    def __init__(self, template: Template, kind: str, name: str, layout: ReportSettings) -> None:
        self.template, self.kind, self.name = template, kind, template.name or name
        self.height = template.height
        self.patterns = [RuleMatcher(rule) for rule in (template, *template.next_lines)]
        # With a pattern, people say for themselves what a heading's value is.
        self.is_trimmed = isinstance(template, Carry) and not template.also_detail and template.pattern is None
        self.first = self.patterns[0].search
        self.cuts: list[list[tuple[str, slice]]] = [[] for _ in range(self.height)]
        # For each line, the offsets at which no word may be cut, each with a column that starts or ends there.
        self.edges: list[dict[int, str]] = [{} for _ in range(self.height)]
        for column_name, column in template.columns.items():
            end = column.offset + column.width if column.width else None
            self.cuts[column.line - 1].append((column_name, slice(column.offset, end)))
            if kind == "footer" or is_wanted(column_name, layout):
                self.edges[column.line - 1] |= dict.fromkeys(filter(None, (column.offset, end)), column_name)
        for column in template.columns.values():
            for edge in (column.offset, column.offset + (column.width or 0)) if column.abuts else ():
                self.edges[column.line - 1].pop(edge, None)
        self.moving = [
            MovingEdges([each for each in template.columns.values() if each.line == line])
            for line in range(1, self.height + 1)
        ]
        self.cut_words = [
            self._cut_word_pattern(index).match if edges else None for index, edges in enumerate(self.edges)
        ]

    def _cut_word_pattern(self, index: int) -> re.Pattern[str]:
        """Compile the pattern that matches a line up to the first edge that cuts a word or a number."""
        has_groups = index < len(self.patterns) and self.patterns[index].names

        def is_read(offset: int) -> bool:
            return bool(has_groups) or any(
                cut.start <= offset < (cut.stop or offset + 1) for _, cut in self.cuts[index]
            )

        def at(edges: list[int]) -> str:
            return "|".join(f".{{{min(edge, 2**30)}}}" for edge in edges) or "(?!)"

        edges = sorted(self.edges[index])
        ends = [edge for edge in edges if not is_read(edge) and not is_read(edge + 1)]
        starts = [edge for edge in edges if is_read(edge) and not is_read(edge - 2)]
        within = rf"(?:{at(edges)})(?<=\S)(?=\S)(?:{WITHIN_WORD})"
        return re.compile(f"{within}|(?:{at(ends)}){BEFORE_MARK}|(?:{at(starts)}){BEHIND_PART}", re.DOTALL)

    def values(self, index: int, text: str) -> Values | None:
        """Give the columns on one of the template's lines, or None if the text is no such line."""
        values: Values = {}
        if index < len(self.patterns):
            pattern = self.patterns[index]
            if not (match := pattern.search(text)):
                return None
            if pattern.names:
                groups = match.groups()
                for name, number in pattern.names.items():
                    values[name] = (value := groups[number - 1]) and value.strip()
        may_move = self.moving[index].may_move
        moves = self.moving[index].moves(text) if may_move and may_move(text) else UNMOVED
        if moves is None:
            return None
        for name, cut in self.cuts[index]:
            values[name] = text[moved(cut, moves) if moves else cut].strip()
        for edge in filter(None, moves) if moves else ():
            # An edge that has moved cuts nothing.
            text = f"{text[: edge - 1]}  {text[edge + 1 :]}"
        if (cut_word := self.cut_words[index]) and (found := cut_word(text)):
            before, behind = text[: found.end()], text[found.end() :]
            gap = " " * (before[-1] == " " or behind[0] == " ")
            word = before.split()[-1][-40:] + gap + behind.split()[0][:40]
            values[self.edges[index][found.end()]] = CUT + word
        return values

    def spans(self, record: str) -> dict[str, tuple[int, int]]:
        """Tell where each column stands in the template's lines, which are joined with line feeds."""
        spans, start = dict[str, tuple[int, int]](), 0
        for index, text in enumerate(record.split("\n")[: self.height]):
            moves = self.moving[index].moves(text) or {}
            own = {name: moved(cut, moves).indices(len(text))[:2] for name, cut in self.cuts[index]}
            if index < len(self.patterns) and (match := self.patterns[index].search(text)):
                own |= {name: match.span(number) for name, number in self.patterns[index].names.items()}
            spans |= {name: (start + first, start + last) for name, (first, last) in own.items() if first < last}
            start += len(text) + 1
        return spans


def cut_fault(values: Values) -> tuple[str, str] | None:
    """Give the first column whose edge cuts a word, with the reason for a reject."""
    for name, value in values.items():
        if value and value.startswith(CUT):
            advice = "Change its `offset` or `width`. If values touch each other in this report, set `abuts`."
            return name, f"An edge of the column cuts {value[1:]!r}. {advice}"
    return None
