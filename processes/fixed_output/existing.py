"""A file that is there already. Its rows' records are copied as they are, never made again."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exports.common.errors import DataError
from processes.extract.contract import Summary
from processes.fixed_output.controls import Frame
from processes.fixed_output.media import Medium
from processes.fixed_output.plan import Plan
from processes.fixed_output.reading_back import Positions, parent_positions, sound_chunks


@dataclass
class _Parent:
    level: int
    record: str
    is_copied: bool = False
    has_lost_rows: bool = False


class ExistingFile:
    """Raises DataError unless the layout reads the whole file with no reject."""

    def __init__(self, path: Path, plan: Plan, medium: Medium) -> None:
        self.path, self.plan, self.medium = path, plan, medium
        summary = Summary()
        try:
            positions = [chunk.positions.to_numpy() for chunk in sound_chunks(path, plan.whole, summary)]
        except DataError as error:
            raise DataError(
                f"{path.name} is not a whole file of this layout. {error} "
                "Mend it or, if the layout has been changed, move it away."
            ) from None
        self.rows: Positions = np.concatenate([np.zeros(0, np.int64), *positions])
        above, wanted = list[tuple[int, str]](), summary.header_lines
        below = deque[tuple[int, str]](maxlen=len(summary.trailer_lines))
        last_row = self.rows[-1] if len(self.rows) else -1
        for position, record in medium.records(path) if wanted or summary.trailer_lines else ():
            if len(above) < len(wanted):
                above += [(position, record)] * (medium.text(record) == wanted[len(above)])
            elif position > last_row and medium.text(record) in summary.trailer_lines:
                below.append((position, record))
        self.frame = Frame([record for _, record in above], [record for _, record in below])
        self._outside = {position for position, _ in (*above, *below)}

    def body(self, without: Collection[int] = ()) -> Iterator[str]:
        """Yields the records but for headers, trailers, the rows at these positions, and parents of no others."""
        parents = parent_positions(self.path, self.plan.whole) if without else []
        levels = {position: level for level, positions in enumerate(parents) for position in positions.tolist()}
        above: list[_Parent] = []

        def owed(parents: list[_Parent]) -> Iterator[str]:
            for parent in parents:
                if not parent.is_copied:
                    parent.is_copied = True
                    yield parent.record

        def ended(level: int) -> Iterator[str]:
            """A parent that never had rows stays."""
            empty = [n for n, each in enumerate(above) if each.level >= level and not each.has_lost_rows]
            yield from owed(above[: max(empty, default=-1) + 1])
            above[:] = [each for each in above if each.level < level]

        for position, record in self._inner_records():
            if position in levels:
                yield from ended(levels[position])
                above.append(_Parent(levels[position], record))
            elif position in without:
                for parent in above:
                    parent.has_lost_rows = True
            else:
                yield from owed(above) if above else ()
                yield record
        yield from ended(0)

    def refuse_other_width(self, width: int) -> None:
        """Lines of another width were written by another layout, and would be misread with no reject."""
        rows = set(self.rows[:: max(len(self.rows) // 1000, 1)].tolist())
        found = max(
            (len(record) for position, record in self.medium.records(self.path) if position in rows), default=width
        )
        if found != width:
            raise DataError(
                f"The lines of {self.path.name} have {found:,} characters, and those of the layout {width:,}. "
                "If the layout has been changed, move the file away."
            )

    def _inner_records(self) -> Iterator[tuple[int, str]]:
        trailers = self.plan.settings.group_trailers
        for position, record in self.medium.records(self.path):
            is_trailer = trailers and any(each.is_in(self.medium.text(record)) for each in trailers)
            if not (is_trailer or position in self._outside):
                yield position, record
