"""What a person says that lines are, and the other edits of rules."""

import re
from dataclasses import replace
from typing import Literal

from exports.common.errors import DataError
from processes.extract.report.kinds import Role
from processes.extract.report.learning import propose_columns
from processes.extract.text_lines import shown
from processes.pipeline.design import columns, doubts, fields, names
from processes.pipeline.design.draft import GONE, LISTS, STAND_IN, Data, Rule
from processes.pipeline.design.editor import Editor
from processes.pipeline.design.refining import Refiner

Kind = Literal["row", "wrapped", "heading", "total", "ignored", "none"]
# The kinds whose lines a rule would take away or share, if it fitted them. An ignored row would hide a missed one.
RIVALS = {
    "heading": ("heading", "total", "row", "ignored", "wrapped"),
    "total": ("heading", "total", "row", "ignored", "wrapped"),
    "row": ("ignored", "wrapped"),
    "ignored": ("heading", "total", "row", "wrapped"),
    "wrapped": (),
}
ROLES: dict[str, Role] = {"row": "row", "heading": "heading", "total": "total"}
MOST_LINES = 100


def mark(editor: Editor, kind: Kind, lines: tuple[int, ...], rule: str = "", characters: tuple[int, ...] = ()) -> None:
    """Make these lines, and those like them, of a kind. Several are one row, heading or total together.

    `rule` is the one that should take them. Any `characters` become a column, in place of proposed ones.
    """
    printed = [line for line in range(*lines) if editor.printout.texts[line].strip()]
    if not printed:
        raise DataError("Blank lines are passed over anyway.")
    if printed[-1] - printed[0] >= MOST_LINES:
        raise DataError(f"Select at most {MOST_LINES} lines.")
    if kind in ("total", "ignored") and doubts.skip_sums(editor, printed[0]):
        return
    marker = _Marker(editor, kind, editor.draft.rule(rule).data if rule else None, proposes_columns=not characters)
    if kind != "none":
        marker.doubted = doubts.settle(editor, printed)
    if kind in ("row", "heading", "total"):
        marker.mark(list(range(printed[0], printed[-1] + 1)))
    else:
        for line in printed:
            marker.mark([line])
    if kind == "row":
        doubts.admit(editor, printed[0])
    taker = editor.labels().takers[printed[0]]
    if kind in ("row", "wrapped") and taker.kind == "outside":
        raise DataError("This line is outside the section that is read. Remove the section's rules first.")
    if kind == "wrapped" and taker.kind != kind:
        raise DataError("A wrapped line goes on with the row just above it, and there is none above this line.")
    if kind in ROLES and not taker.rule:
        raise DataError("No rule can be made from this line. Start with one that has words or figures.")
    if characters and kind not in ("ignored", "none"):
        columns.add(editor, printed[0], *characters[:2])
    editor.touched.update(editor.draft.row_columns)


class _Marker:
    def __init__(self, editor: Editor, kind: Kind, wanted: Data | None, proposes_columns: bool) -> None:
        self.editor, self.draft, self.kind, self.wanted = editor, editor.draft, kind, wanted
        self.proposes_columns = proposes_columns
        # The rule that held the line in doubt, which becomes that of its new kind.
        self.doubted: Data | None = None
        self.refiner = Refiner(editor.printout.texts, editor.printout.printed)

    def mark(self, lines: list[int]) -> None:
        target = None if self.kind == "none" else self._target(lines)
        for line in lines:
            self._release(line, target)
        if self.kind == "none":
            return
        if self.kind == "wrapped" and not self.draft.is_complete:
            raise DataError("Say first which other lines are rows.")
        # A rule's id is its place in a list, which may have become shorter.
        target = next((each for each in self.draft.rules if target and each.data is target.data), None)
        if target is None:
            self._create(lines)
        elif len(lines) in (1, target.height):
            first = self._part_of(lines[0], target) if len(lines) == 1 else 0
            for part, line in enumerate(lines[: max(len(target.parts) - first, 0)], first):
                own = self.editor.labels().lines_of(target.id, part)
                self.refiner.widen(target.parts[part], line, own, self._others(target) if not part else ())
        else:
            self._reshape(target, lines)

    def _target(self, lines: list[int]) -> Rule | None:
        """Find the rule that is to take the lines. None if they need one of their own."""
        labels, texts, line = self.editor.labels(), self.editor.printout.texts, lines[0]
        rules = [each for each in self.draft.rules if each.kind == self.kind]
        if self.wanted is not None or self.kind in ("row", "wrapped"):
            return next((each for each in rules if self.wanted is None or each.data is self.wanted), None)
        if labels.takers[line].kind == self.kind:
            return self.draft.rule(labels.takers[line].rule)
        for rule in (each for each in rules if self.kind != "ignored" and each.height == len(lines)):
            own = labels.lines_of(rule.id)
            has_its_label = any(texts[each].split()[:2] == texts[line].split()[:2] for each in own[:1])
            if has_its_label or len(self.refiner.unlike(line, own)) < len(own):
                return rule
        return None

    def _release(self, line: int, target: Rule | None) -> None:
        """Have every other rule let go of a line, also those that get it only once the first has."""
        for _ in range(len(self.draft.rules) + 1):
            taker = self.editor.labels().takers[line]
            holders = (self.draft.rule(each) for each in (taker.rule, *taker.also) if each)
            rule = next((each for each in holders if not (target and each.data is target.data)), None)
            if rule is None or (rule.data.get("also_detail") and self.kind == "row"):
                return
            self._let_go(rule, taker.part if rule.id == taker.rule else 0, line)

    def _let_go(self, rule: Rule, part: int, line: int) -> None:
        """A rule that has only lines like this one is removed, if they are all to be something else."""
        texts = self.editor.printout.texts
        if part >= len(rule.parts):
            # Such a line is taken whatever it holds, so it gets a rule that takes any but this one.
            rule.data["next_lines"] = rule.parts[1:] + [{"pattern": "^"} for _ in range(part + 1 - len(rule.parts))]
        own = [each for each in self.editor.labels().lines_of(rule.id, part) if texts[each] != texts[line]]
        is_sample = texts[line].rstrip() == rule.data.get("sample", "").rstrip()
        # A rule may have taken too much. A line that starts with other words than its sample may be just that.
        has_its_label = _first_word(texts[line]) == _first_word(rule.data.get("sample") or texts[[*own, line][0]])
        is_typical = is_sample or rule.kind in ("ignored", "wrapped") or (has_its_label and rule.kind != "row")
        stands_for_all = self.kind != "none" and is_typical
        if not own or (stands_for_all and not self.refiner.unlike(line, own)):
            _remove(self.editor, rule)
        else:
            self.refiner.narrow(rule.parts[part], line, own)

    def _part_of(self, line: int, rule: Rule) -> int:
        """Tell which of a rule's lines a single one is meant for: the next, where it follows an unfinished row."""
        takers = self.editor.labels().takers
        if takers[line].rule == rule.id:
            return takers[line].part
        above = next((each for each in reversed(takers[:line]) if each.kind in ("row", "unmatched")), None)
        return (above.part + 1) % rule.height if above and above.rule == rule.id else 0

    def _others(self, target: Rule | None) -> list[int]:
        takers = enumerate(self.editor.labels().takers)
        return [line for line, each in takers if each.kind in RIVALS[self.kind] and each.rule != (target and target.id)]

    def _create(self, lines: list[int]) -> None:
        data = self.doubted or self.refiner.rule_for(lines[0], self._others(None))
        if lines[1:]:
            data["next_lines"] = [self.refiner.rule_for(line) for line in lines[1:]]
        if self.kind == "row":
            # A row must have a column before its lines can be found.
            self.draft.data["detail"] = data | {"columns": {STAND_IN: {"offset": 0}}}
        elif self.kind == "wrapped":
            self.draft.data["detail"]["continuation"] = data
        else:
            self.draft.data.setdefault(LISTS[self.kind], []).append(data)
        if self.kind in ("row", "heading", "total"):
            self._propose_columns([each for each in self.draft.rules if each.kind == self.kind][-1], range(len(lines)))

    def _reshape(self, rule: Rule, lines: list[int]) -> None:
        """Give a rule another number of lines. Its first keeps its columns."""
        if any(part.get("pattern") not in (None, "^") for part in rule.parts[1:]):
            raise DataError("This rule has regular expressions for its further lines. Remove it first.")
        self.refiner.widen(rule.data, lines[0], self.editor.labels().lines_of(rule.id), self._others(rule))
        for line in lines[1:]:
            if self._is_first_line(rule, line) and self.refiner.unlike(line, lines[:1]):
                self._let_go(rule, 0, line)
        for name in [name for name, column in rule.columns.items() if column.get("line", 1) > 1]:
            columns.forget(self.editor, rule, name)
        rule.data.pop("lines", None)
        rule.data["next_lines"] = [self.refiner.rule_for(line) for line in lines[1:]]
        self._propose_columns(rule, range(1, len(lines)))

    def _is_first_line(self, rule: Rule, line: int) -> bool:
        return self.editor.labels().takers[line][1:3] == (rule.id, 0)

    def _propose_columns(self, rule: Rule, parts: range) -> None:
        editor, labels = self.editor, self.editor.labels()
        taken = {part: labels.lines_of(rule.id, part) for part in parts}
        is_bare = STAND_IN in rule.columns
        for part, lines in taken.items():
            for found in (
                propose_columns(editor.printout.printed, lines, ROLES[rule.kind]) if self.proposes_columns else ()
            ):
                place = found.place
                span = place.offset, place.offset + place.width if place.width else columns.OPEN
                name = names.for_total(editor, lines[0], span) if rule.kind == "total" else shown(found.name)
                name = names.unused(self.draft, name)
                columns.put(editor, rule, name, part, span)
                rule.columns[name].update(
                    abuts=place.abuts, slack=place.slack, one_word=place.one_word, after=place.after
                )
        if is_bare and len(rule.columns) == 1:
            columns.put(editor, rule, names.unused(self.draft, "Column"), 0, (0, columns.OPEN))
        if is_bare:
            columns.forget(editor, rule, STAND_IN)


def reword(
    editor: Editor,
    rule: str,
    part: int,
    key: Literal["mask", "unless", "contains", "pattern"],
    index: int,
    text: str = "",
) -> None:
    """Change one mask or pattern by hand. An empty one is removed."""
    own = editor.draft.rule(rule)
    data, before = own.parts[part] if 0 <= part < len(own.parts) else {}, _shown_names(editor, own)
    if key not in data or not 0 <= index < (1 if key == "pattern" else len(data[key])):
        raise DataError(GONE)
    if key == "pattern":
        data[key] = text or None
    else:
        data[key][index : index + 1] = [text.rstrip(" ")] * bool(text.strip())
    columns.tidy(editor, {name: each for name, each in before.items() if name not in own.names})
    editor.touched.update(editor.draft.row_columns)


def set_option(editor: Editor, rule: str, key: Literal["also_detail", "carry_up"], value: bool) -> None:
    own = editor.draft.rule(rule)
    before = _shown_names(editor, own) if own.is_in_rows else {}
    fields.declare_all(editor)
    own.data[key] = value
    columns.tidy(editor, before)
    for name in own.names if own.is_in_rows and not before else ():
        fields.declare(editor, name)
        editor.touched.add(name)


def remove_rule(editor: Editor, rule: str) -> None:
    _remove(editor, editor.draft.rule(rule))


def clear(editor: Editor) -> None:
    """Remove all rules and columns, and keep the settings of the file."""
    draft = editor.draft
    for key in (
        "detail",
        "columns",
        *LISTS.values(),
        "doubts",
        "section_start",
        "section_end",
        "include_columns",
        "exclude_columns",
    ):
        draft.data.pop(key, None)
    draft.fields = {}
    editor.note = "The checks are removed too. Undo brings all back." if draft.design.checks else ""
    draft.design = replace(draft.design, checks=(), open_types=())


def _remove(editor: Editor, rule: Rule) -> None:
    draft = editor.draft
    going = [each for each in draft.rules if each == rule or (rule.kind, each.kind) == ("row", "wrapped")]
    removed = {name: shown_name for each in going for name, shown_name in _shown_names(editor, each).items()}
    key, _, index = rule.id.partition(".")
    if index:
        del draft.data[key][int(index)]
    else:
        del (draft.data["detail"] if rule.kind == "wrapped" else draft.data)[key]
    columns.tidy(editor, removed)


def _first_word(text: str) -> str:
    return "".join(re.findall(r"[^\W\d_]+", text)[:1])


def _shown_names(editor: Editor, rule: Rule) -> dict[str, str]:
    return {name: editor.draft.shown_name(rule, name) for name in rule.names}
