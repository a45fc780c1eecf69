"""Finds subtotals and totals among a file's rows, for every reader.

No one sign is proof: a firm may be called Total, and a small number may be a sum by chance. So a row is judged by its
label, by whether it adds up a group of rows, and by whether it leaves empty what records fill.
"""

from collections import Counter

import numpy as np
import pyarrow as pa

from processes.extract.running_sums import Columns, Mark, RunningSums, adds_up
from processes.extract.total_labels import labelled_rows
from processes.extract.total_suspects import Group, Rows, Suspect
from processes.extract.values.text import Mask, offsets_of, to_mask

TOTAL = (
    "This is a totals row: it adds up other rows. Set `total_rows` to skip to leave such rows out, or to keep if they "
    "are records. For a last row, `num_trailer_lines` does too."
)
WRONG_TOTAL = (
    "This is labelled as a total, but is not the sum of its rows. Some may be missing. "
    "If it is a record, set `total_rows` to keep."
)
UNSURE_TOTAL = (
    "This row may be a total, or a record. If it is a record, set `total_rows` to keep. If it is a total in the last "
    "row, set `num_trailer_lines`."
)
# A sum of so many significant digits is no chance. A whole one below SMALL, of no more than FEW_ROWS, may well be.
TELLING_DIGITS, SMALL, FEW_ROWS = 3, 100, 3
# A column that so many of the records fill is one that a total leaves empty.
USUALLY = 0.9
# A total that is off by this share is still a total, and a wrong one.
NEARLY = 0.005
# Once so many labelled rows were records and none a total, the label alone does not make a row worth a look.
MANY_RECORDS = 1000
LAST_ROWS = 3


class TotalRowFinder:
    """Judges one file's rows. It needs each chunk in turn."""

    def __init__(self, expects_totals: bool, has_semicolons: bool) -> None:
        self._sums = RunningSums(has_semicolons)
        self._has_totals = expects_totals
        self._has_found_one = False
        self._has_carried = False
        self._has_unlabelled = False
        self._labelled_records = 0
        self._uncarried_records = 0
        self._rows = 0
        self._empty: Counter[str] = Counter()

    def find(self, columns: Columns, texts: Columns) -> dict[int, str]:
        """Find a chunk's totals, and give for each one of TOTAL, WRONG_TOTAL and UNSURE_TOTAL.

        `columns` are all of the file's, with numbers converted where a field says how. A label may be in `texts`.
        """
        count = len(next(iter(columns.values()), ()))
        labels = labelled_rows(texts)
        is_empty = {name: _is_empty(column) for name, column in columns.items()}
        if self._uncarried_records >= MANY_RECORDS:
            labels = {row: found for row, found in labels.items() if not found[1].may_be_name}
        suspects = sorted({*labels, *self._rows_of_numbers_alone(columns, is_empty)})
        self._rows += count - len(suspects)
        self._empty.update(
            {name: np.count_nonzero(mask) - int(mask[suspects].sum()) for name, mask in is_empty.items()}
        )
        is_hollow = np.zeros(count, bool)
        for name in (name for name in columns if suspects and self._empty[name] <= (1 - USUALLY) * self._rows):
            is_hollow |= is_empty[name]
        is_wary = self._has_totals or self._labelled_records < MANY_RECORDS
        suspects = [
            row for row in suspects if is_hollow[row] or (row in labels and (is_wary or row >= count - LAST_ROWS))
        ]
        if self._has_totals or suspects:
            self._sums.catch_up()
        if not suspects:
            self._sums.pass_over(columns, count)
            return {}
        rows = Rows(columns, texts, self._sums.amounts(columns), labels, self._sums.mark)
        totals = {}
        for index in suspects:
            row = Suspect(rows, index, bool(is_hollow[index]))
            group = self._best_group(row)
            carried = self._judge_carried(row, group) if row.label and row.label.is_carried else ""
            if verdict := carried or self._judge(row, group) or self._judge_lone_subtotal(row):
                totals[index] = verdict
                rows.leave_out(index)
                # A group goes on over the end of a page.
                self._sums.close_group(group.start if group and not carried else None, rows.mark(index + 1))
                self._has_totals = True
                self._has_found_one |= verdict != UNSURE_TOTAL
                self._has_carried |= carried == TOTAL
                self._has_unlabelled |= verdict == TOTAL and row.label is None
            elif row.label and not row.label.is_total:
                self._uncarried_records += 1
            else:
                self._labelled_records += 1
        self._sums.mark = rows.mark(count)
        return totals

    def _rows_of_numbers_alone(self, columns: Columns, is_empty: dict[str, Mask]) -> list[int]:
        """Find the rows that have nothing but numbers, where others have more."""
        if not any(mask.any() for mask in is_empty.values()):
            return []
        others = [mask for name, mask in is_empty.items() if not self._sums.is_amount(name, columns[name])]
        return list(np.flatnonzero(np.logical_and.reduce(others)).tolist()) if others else []

    def _best_group(self, row: Suspect) -> Group | None:
        """Find the rows of which most of the row's numbers are sums."""
        best = None
        for start, end in row.spans(self._sums.starts()):
            summed = [name for name, value in row.numbers.items() if adds_up(value, name, start, end)]
            is_telling = any(row.numbers[name] for name in summed) or (
                row.is_hollow and len(summed) == len(row.numbers)
            )
            if end.records > start.records and is_telling and len(summed) > (len(best.summed) if best else 0):
                best = Group(start, end, summed)
                if len(summed) == len(row.numbers):
                    break
        return best

    def _judge(self, row: Suspect, group: Group | None) -> str:
        """Give the reason why a row is no record. Empty for a record."""
        label, adds_all = row.label, bool(group and row.fits(group, is_strict=True))
        total = TOTAL if group and row.fits(group) else WRONG_TOTAL
        if label is None:
            if group and adds_all:
                return self._judge_unlabelled(row, group)
            # It may be a total whose group has lost a row.
            return UNSURE_TOTAL if self._has_unlabelled and row.numbers and not row.counts_on else ""
        is_plain, has_own_text = label.is_plain or row.names_its_group, row.has_own_text(group)
        if not label.is_total or row.has_own_date or (row.counts_on and not row.is_hollow):
            return ""
        if not row.numbers:
            return UNSURE_TOTAL if row.is_hollow and is_plain and row.is_alone else ""
        if label.is_sure and (is_plain or row.is_alone):
            return total
        if row.has_own_key and not (group or self._has_found_one):
            return ""
        if row.is_hollow:
            is_total = is_plain or (group and not has_own_text) or (row.is_alone and self._has_totals)
            return total if is_total else ""
        if has_own_text or not is_plain:
            return self._judge_like_record(row, group, total) if is_plain or (row.is_alone and not has_own_text) else ""
        if group and ((adds_all and row.is_alone) or (group.size > 1 and (adds_all or self._has_totals))):
            return total
        return total if row.is_alone and (self._has_totals or (not label.rest and self._is_nearly_sum(row))) else ""

    def _judge_carried(self, row: Suspect, group: Group | None) -> str:
        """Judge a row that says it is carried forward. With no running sum, it may be a record: an opening balance."""
        if row.counts_on or row.label is None:
            return ""
        is_own = row.has_own_date or row.has_own_text(group)
        may_be_name = row.label.may_be_name
        if group and group.end.row <= row.rows.top.row + row.index and row.fits(group, is_strict=may_be_name):
            if group.size < 2 and (is_own or may_be_name):
                return ""
            if not may_be_name or (row.is_hollow and not is_own):
                return UNSURE_TOTAL if is_own else TOTAL
            if is_own:
                return UNSURE_TOTAL if _is_telling(row, group) else ""
            if self._has_carried or _is_telling(row, group):
                return TOTAL
            return "" if _is_small(row, group) else UNSURE_TOTAL
        if row.repeats_balance and (not may_be_name or (row.is_hollow and not is_own)):
            return UNSURE_TOTAL if is_own else TOTAL
        is_bare = row.is_hollow and sum(cell is not None for cell in row.cells.values()) == len(row.numbers) + 1
        is_due = self._has_carried or (is_bare and row.rows.mark(row.index).records > 0)
        return WRONG_TOTAL if is_due and row.numbers and not (may_be_name or is_own) else ""

    def _judge_lone_subtotal(self, row: Suspect) -> str:
        """Judge a row such as `Total North,,6` that no other total bears out."""
        if not (row.label and row.label.is_total) or row.counts_on or not row.adds_up_run:
            return ""
        return TOTAL if row.names_its_group else UNSURE_TOTAL

    def _judge_unlabelled(self, row: Suspect, group: Group) -> str:
        empties = len(row.cells) - len(row.numbers)
        is_slight = group.size < 2 or group.size + empties + len(group.summed) < 5
        if row.counts_on or (is_slight and not self._has_unlabelled):
            return ""
        is_one_digit = all(value in range(10) for value in row.numbers.values())
        return UNSURE_TOTAL if is_one_digit and not (self._has_found_one or row.is_borne_out(group)) else TOTAL

    def _judge_like_record(self, row: Suspect, group: Group | None, total: str) -> str:
        """Judge a row that is filled as a record is, such as `Total Wine,6`. Only sums can speak against it."""
        group = group if group and row.fits(group, is_strict=True) else None
        if (group or not row.has_own_text(group)) and (self._has_found_one or row.is_borne_out(group)):
            return total
        if group is None or group.size < 2:
            return ""
        if _is_telling(row, group):
            return total
        has_name = row.has_own_key or (row.label and not row.label.is_plain)
        return "" if _is_small(row, group) and has_name else UNSURE_TOTAL

    def _is_nearly_sum(self, row: Suspect) -> bool:
        end = row.rows.mark(row.index)
        return any(
            name in self._sums.unknown or (end.records > 1 and adds_up(value, name, Mark(0, 0, {}), end, NEARLY))
            for name, value in row.numbers.items()
        )


def _is_telling(row: Suspect, group: Group) -> bool:
    """Whether the sums have too many digits or rows to be chance."""
    digits = sum(len(f"{abs(row.numbers[name]):.12g}".replace(".", "").strip("0")) for name in group.summed)
    return digits + max(group.size - FEW_ROWS, 0) >= TELLING_DIGITS


def _is_small(row: Suspect, group: Group) -> bool:
    return len(group.summed) == 1 and abs(row.numbers[group.summed[0]]) in range(SMALL) and group.size <= FEW_ROWS


def _is_empty(column: pa.Array) -> Mask:
    is_null = to_mask(column.is_null()) if column.null_count else np.zeros(len(column), bool)
    if not pa.types.is_string(column.type):
        return is_null
    offsets = offsets_of(column)
    return np.asarray(is_null | (offsets[1:] == offsets[:-1]))
