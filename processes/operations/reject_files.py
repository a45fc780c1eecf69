"""Rejects as a CSV file, which a person may open in a spreadsheet, mend, save and hand back."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from django.conf import settings

from exports.common.errors import DataError, SettingError
from exports.common.formula_guard import kept_as_text
from exports.common.shapes import load
from processes.extract.contract import Source, Summary
from processes.extract.layout import Layout
from processes.models import LoadState
from processes.operations.rejects import RejectedRow, Rejects
from processes.operations.repairing import Alteration, require_ready
from processes.operations.spreadsheet_csv import spreadsheet_csv
from processes.queue.attachments import REJECTS, read_rejects

COLUMNS = ("file", "line", "offset", "column", "reason", "raw")
DISMISS = "dismiss"
# What a spreadsheet, in one country or another, takes for a number, a date, a time or a boolean, and saves otherwise.
REWRITTEN = re.compile(
    r"\s*(?:[-+(]?[$€£]?(?:\d{1,3}(?:[ .,']\d{3})+|\d*)(?:[.,]\d+)?(?<=\d)(?:E[-+]?\d+)?[%)-]?"
    r"|\d{1,4}([-/.:])\d{1,2}(?:\1\d{1,4})?(?:[ T][\d:.]+)?|true|false)\s*",
    re.IGNORECASE,
)
# A spreadsheet cuts a longer cell.
LONGEST_CELL = 32_767
LARGEST_FILE = 64 * 1024**2


def as_csv(rejects: Iterable[Mapping[str, object]]) -> Iterator[bytes]:
    """Takes rejects with the keys that a stage gives them."""
    return spreadsheet_csv(COLUMNS, map(_cells, rejects))


def csv_of(rejects: Rejects) -> Iterator[bytes]:
    """Gives those that the load has gone without. If they cannot be mended, they are as its job has them."""
    load = rejects.load
    if rejects.obstacle and load.job and not load.repaired_to and load.rejected:
        found = read_rejects(load.job, f"{REJECTS}/{load.project}")
        return as_csv(each for each in found if not load.file or f"{each['file']}/".startswith(f"{load.file}/"))
    if rejects.obstacle and not load.rejected and load.state != LoadState.HELD:
        return as_csv(())
    require_ready(rejects)
    return as_csv(_reject_of(row) for row in rejects.undelivered)


def _reject_of(row: RejectedRow) -> dict[str, object]:
    """Gives a row as it was rejected."""
    record, (column, reason) = row.record, row.fault
    place = {"file": row.file, "unit": record.unit, "position": record.position}
    return (
        place
        | {"column": column, "reason": reason, "raw": record.record}
        | ({"offset": record.nth} if record.nth else {})
    )


def alterations_in(path: Path, name: str, rejects: Rejects) -> list[Alteration]:
    """Gives what a file has changed. A row that it lacks, or has as it was, is left alone."""
    alterations = []
    for number, cells in _rows_in(path, name):
        try:
            row = rejects.row_at(
                _plain(cells.get("file", "")), *(_whole(cells.get(key, ""), key) for key in COLUMNS[1:3])
            )
            _check_reason(cells.get("reason", ""), row)
            raw, dismissal = _mended(cells["raw"], row.record.record), cells.get(DISMISS, "").strip()
            if raw is not None and not raw.strip() and not dismissal:
                raise SettingError(f"Its `raw` is empty. To leave a record out, say why in a column `{DISMISS}`.")
        except SettingError as error:
            raise SettingError(f"{name}, row {number}: {error}") from None
        if dismissal or raw is not None:
            alterations.append(Alteration(row.place, dismissal=dismissal) if dismissal else Alteration(row.place, raw))
    return alterations


def _cells(reject: Mapping[str, object]) -> list[str]:
    placed = {**reject, "offset" if reject["unit"] == "offset" else "line": reject["position"]}
    return [*(kept_as_text(str(placed.get(column, ""))) for column in COLUMNS[:-1]), _guarded(str(reject["raw"]))]


def _guarded(raw: str) -> str:
    return f"'{raw}" if raw.startswith("'") or (len(raw) < 400 and REWRITTEN.fullmatch(raw)) else kept_as_text(raw)


def _plain(text: str) -> str:
    return text[1:] if text.startswith("'") and _guarded(text[1:]) == text else text


def _mended(given: str, record: str) -> str | None:
    """Gives the text that was typed, or None if it is the record's, as a spreadsheet saves that."""
    text = given.removeprefix("'") if _guarded(record) != record and not record.startswith("'") else _plain(given)
    is_cut = len(record) > LONGEST_CELL >= len(text) > LONGEST_CELL - 2
    if is_cut and not record.startswith(text):
        raise SettingError("The record is longer than a spreadsheet's cell, and has been cut. Mend it on the page.")
    return None if is_cut or _as_saved(record) in (_as_saved(text), _as_saved(given)) else text


def _as_saved(text: str) -> str:
    """Spreadsheets change line ends, drop control characters, and may trim."""
    return re.sub(r"[\x00-\x1f\x7f]", "", text).strip()


def _check_reason(given: str, row: RejectedRow) -> None:
    """Another day's rejects may have the same name and lines."""
    known = {_as_saved(reason) for reason in (row.fault[1], *row.record.faults.values())}
    if given and known.isdisjoint(map(_as_saved, (given, _plain(given)))):
        raise SettingError(f"Its `reason` is not that of {row.where}. Are these the rejects of another load?")


def _whole(text: str, column: str) -> int | None:
    if not text.strip():
        return None
    if not (found := re.fullmatch(r"\s*([0-9]{1,18})(?:[.,]0{1,2})?\s*", text)):
        raise SettingError(f"Its `{column}` is {text[:40]!r}, which is no whole number.")
    return int(found[1])


def _rows_in(path: Path, name: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Reads CSV with any usual delimiter, or a workbook."""
    # These load Arrow, which pages otherwise do without.
    from processes.extract.decoding import WRONG_ENCODING
    from processes.extract.reading import read_raw, tables
    from processes.extract.values.text import as_text

    if path.stat().st_size > LARGEST_FILE:
        raise SettingError(f"{name} has more than {LARGEST_FILE // 1024**2} MB.")
    layout = load(Layout, {"num_header_lines": 1, "trust_quotes": True, "total_rows": "keep", "num_trailer_lines": 0})
    try:
        with contextlib.closing(tables(Source(path, name), layout, settings.LIMITS)) as files:
            for chunk in (each for file in files for each in read_raw(file, layout, settings.LIMITS, Summary())):
                for bad in chunk.rejects:
                    is_encoding = bad.reason.startswith(WRONG_ENCODING)
                    raise SettingError(f"{name} is not UTF-8. Save it as CSV UTF-8." if is_encoding else str(bad))
                names = [each.strip().casefold() for each in chunk.rows.schema.names]
                if "raw" not in names or not {"line", "offset"}.intersection(names):
                    raise SettingError(
                        f"{name} is no file of rejects: it needs the columns `line` or `offset`, and `raw`."
                    )
                columns = (as_text(column).fill_null("").to_pylist() for column in chunk.rows.columns)
                for number, *cells in zip(chunk.positions.to_pylist(), *columns, strict=True):
                    yield number, dict(zip(names, cells, strict=True))
    except DataError as error:
        raise SettingError(str(error)) from None
