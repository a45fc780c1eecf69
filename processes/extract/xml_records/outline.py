"""Counts the elements of a document by their paths, and tells from that where its records are."""

import re
from contextlib import closing
from dataclasses import dataclass, field

from exports.common.errors import DataError
from processes.extract.contract import Limits, Source
from processes.extract.file_kinds import WORKBOOK
from processes.extract.settings import TextSettings
from processes.extract.xml_records.elements import attribute_key
from processes.extract.xml_records.parsing import Parser, local_name, too_deep_error, xml_blocks
from processes.extract.xml_records.settings import XmlSettings

SAMPLE_BYTES = 4 * 1024**2
MOST_PATHS, MOST_LISTED = 4096, 30
# The entries and payments of ISO 20022 and the lines of UBL, which a small file has only one of.
KNOWN_RECORDS = ("Ntry", "CdtTrfTxInf", "DrctDbtTxInf", "TxInfAndSts", "InvoiceLine", "CreditNoteLine", "OrderLine")
# A bank's statement of a day with no bookings has no entry, and that is no fault.
OPTIONAL_RECORDS = ("BkToCstmrStmt.Stmt.Ntry", "BkToCstmrAcctRpt.Rpt.Ntry", "BkToCstmrDbtCdtNtfctn.Ntfctn.Ntry")
# Records within records are the rows if they hold this share of the values.
INNER_SHARE = 0.4
# A proposal leaves out what is beside the records and has more values than this. It is a table of its own.
MOST_CARRIED = 1000


@dataclass
class Outline:
    """All the elements that have one path."""

    path: str = ""
    name: str = ""
    parent: "Outline | None" = None
    children: dict[str, "Outline"] = field(default_factory=dict)
    count: int = 0
    # How many of its parents have one, and the number of the last that had.
    parents: int = 0
    last_parent: int = -1
    attributes: int = 0

    @property
    def values(self) -> int:
        return self.attributes + (sum(each.values for each in self.children.values()) if self.children else self.count)

    @property
    def is_listed(self) -> bool:
        """Whether it repeats, or its parent's name says that it may, as Orders does of Order."""
        plural = rf"(?i)(ArrayOf|ListOf)?{re.escape(self.name.removesuffix('y'))}y?(s|es|ies|_?list|set)?"
        holder = self.parent.name if self.parent else ""
        return self.count > self.parents or (holder != self.name and bool(re.fullmatch(plural, holder)))

    def below(self) -> list["Outline"]:
        return [each for child in self.children.values() for each in (child, *child.below())]

    def is_in_every(self, ancestor: "Outline") -> bool:
        if self is ancestor or self.parent is None:
            return True
        return self.parents == self.parent.count and self.parent.is_in_every(ancestor)


def outline_of(source: Source, layout: TextSettings, limits: Limits, most_bytes: int | None = None) -> Outline:
    """Give the outline of a document's root, as far as `most_bytes` if that is set."""
    still_open, paths = [Outline()], 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal paths
        parent, name = still_open[-1], local_name(name)
        if name not in parent.children:
            parent.children[name] = Outline(f"{parent.path}.{name}".lstrip("."), name, parent)
            paths += 1
            if len(still_open) > limits.json_depth:
                raise too_deep_error(parser.line, limits)
            if paths > MOST_PATHS:
                raise DataError(f"The document has more than {MOST_PATHS:,} kinds of elements. Set `records_path`.")
        still_open.append(own := parent.children[name])
        own.count += 1
        own.parents += own.last_parent != parent.count
        own.last_parent = parent.count
        own.attributes += sum(bool(attribute_key(key)) for key in attributes) if attributes else 0

    def end(name: str) -> None:
        still_open.pop()

    parser = Parser(start, end, lambda text: None, limits)
    blocks, text = xml_blocks(source, layout)
    with closing(blocks):
        for done in parser.parse(blocks, text):
            if most_bytes and done > most_bytes and still_open[0].children:
                break
    return next(iter(still_open[0].children.values()))


def plain_path(root: Outline) -> str:
    """Find the records for a layout that names none: the one outermost list, so that each file gives the same."""
    if known := _known_records(root):
        return known.path
    if not root.children:
        return f"{root.path}.*"
    lists = _lists(root)
    outermost = [each for each in lists if not any(each.path.startswith(f"{other.path}.") for other in lists)]
    if len(outermost) > 1:
        paths = ", ".join(repr(each.path) for each in sorted(outermost, key=lambda each: -each.values)[:MOST_LISTED])
        raise DataError(f"The document has several lists. Set `records_path` to one of {paths}.")
    return (outermost[0] if outermost else _only_record(root)).path


def _known_records(root: Outline) -> Outline | None:
    """Find the records of a well-known kind of document. Refuses those that another record type reads."""
    if root.name == "Workbook" and "Worksheet" in root.children:
        raise WORKBOOK.refusal()
    if root.name.lower() == "html":
        raise DataError("This is a web page. To read a table in it, set `record_type` to excel.")
    for each in root.below():
        if each.name in KNOWN_RECORDS:
            return each
        if f"{each.path}.Ntry".endswith(OPTIONAL_RECORDS):
            return each.children.get("Ntry") or Outline(f"{each.path}.Ntry", "Ntry", each)
    return None


def _lists(root: Outline) -> list[Outline]:
    return [each for each in root.below() if each.is_listed and (each.children or each.attributes)]


def _only_record(outer: Outline) -> Outline:
    """Where no list has records: the one record within any wrappers, or the items of a list of plain values."""
    if len(outer.children) != 1:
        return outer
    [inner] = outer.children.values()
    return _only_record(inner) if inner.children or inner.attributes or inner.is_listed else outer


def _likely_records(root: Outline) -> Outline:
    """Choose the list with the most values, or the lines within its items if none is without them."""
    lists = _lists(root)
    chosen = max(lists, key=lambda each: each.values, default=_only_record(root))
    while inner := [
        each
        for each in lists
        if each.path.startswith(f"{chosen.path}.")
        and each.values > each.count
        and each.values >= INNER_SHARE * chosen.values
        and each.is_in_every(chosen)
    ]:
        chosen = max(inner, key=lambda each: each.values)
    return chosen


def propose_xml(source: Source, text: TextSettings, limits: Limits) -> XmlSettings:
    root = outline_of(source, text, limits, SAMPLE_BYTES)
    records = step = _known_records(root) or _likely_records(root)
    tables: list[str] = []
    while step.parent:
        others = (each for each in step.parent.children.values() if each is not step)
        tables += [each.path for each in others if each.values > MOST_CARRIED * step.parent.count]
        step = step.parent
    return XmlSettings(records_path=records.path, exclude_columns=tuple(tables))
