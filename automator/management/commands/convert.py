import contextlib
import secrets
import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from automator.environment import limits
from automator.management import base
from exports.common.counting import counted
from exports.common.endings import innermost
from exports.common.errors import DataError, MisfitError, SettingError, UnavailableError
from exports.common.shapes import load
from exports.common.yaml_text import parse_yaml
from exports.writers import Format, WriteRequest, format_for, lock_file, stream_csv
from exports.writers.wrapped import format_within, wrapped
from exports.writers.wrapping import Wrapping
from processes.extract.contract import Source
from processes.extract.layout import Layout, found_layout
from processes.extract.tolerance import allowed_rejects

if TYPE_CHECKING:
    from exports.common.rows import Rows
    from processes.pipeline.prepare import Prepared

STANDARD_OUTPUT = "-"


class Command(base.Command):
    help = "Converts one file to another, with no server and no database."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("input", metavar="INPUT", type=base.existing_file)
        parser.add_argument(
            "output", metavar="OUTPUT", help="its extension picks the format; - is CSV on standard output"
        )
        parser.add_argument("--layout", metavar="FILE", type=base.existing_file, help="one layout, in YAML")
        parser.add_argument("--max-rejects", metavar="N", default="0", help="bad rows to allow: a number, or 2%%")
        parser.add_argument("--rejects", metavar="FILE", type=Path, help="where to list the bad rows")
        base.add_password_argument(parser)

    def handle(
        self,
        *,
        input: Path,
        output: str,
        layout: Path | None,
        max_rejects: str,
        rejects: Path | None,
        password: str | None,
        **options: object,
    ) -> None:
        from processes.pipeline.prepare import Files, Steps, prepare, temporary_workspace
        from processes.staging.reject_rows import rejects_as_rows

        output_format = None if output == STANDARD_OUTPUT else _format_of(Path(output), input)
        rejects_format = rejects and _format_of(rejects, input, fallback="csv")
        if rejects and rejects.resolve() == Path(output).resolve():
            raise SettingError(f"{rejects} is the output itself. Give --rejects another name.")
        allowed_rejects(max_rejects, 0)
        steps = Steps(_layout_in(layout) if layout else found_layout(), None, partial(allowed_rejects, max_rejects))
        with temporary_workspace(limits()) as workspace:
            prepared = prepare(Files([replace(Source.in_its_folder(input), password=password)]), steps, workspace)
            stage = prepared.stage
            if rejects and rejects_format:
                _write(rejects, rejects_format, rejects_as_rows(prepared.rejects, stage.rejected), True)
            # They may say why rows were rejected.
            self._tell(note for file in stage.files for note in file.notes)
            self._judge(prepared)
            try:
                if output_format:
                    notes = _write(Path(output), output_format, stage.rows(), False)
                else:
                    notes = stream_csv(sys.stdout.buffer, stage.rows()).notes
            except MisfitError as error:
                raise DataError(f"{error} It came from {stage.origin(error.row)}.") from None
        self._tell(notes)
        if output_format:
            self.stdout.write(f"Wrote {counted(stage.count, 'row')} to {output}.")

    def _tell(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.stderr.write(note, style_func=str)

    def _judge(self, prepared: "Prepared") -> None:
        counts = prepared.counts
        if not counts.rejected:
            return
        account = (
            f"{counts.rejected:,} of {counted(counts.read, 'row')} rejected. The first: {next(prepared.rejects())}"
        )
        if prepared.has_too_many_rejects:
            raise DataError(
                f"{account}\nNothing was written. --rejects FILE lists them, and --max-rejects N leaves them out."
            )
        self.stderr.write(account, style_func=str)


def _layout_in(path: Path) -> Layout:
    """Alone, with or without its name, or as the only layout of a definition file."""
    try:
        data = parse_yaml(path.read_bytes())
        if isinstance(data, dict) and isinstance(data.get("layouts"), list) and len(data["layouts"]) == 1:
            data = data["layouts"][0]
        return load(
            Layout, {key: value for key, value in data.items() if key != "name"} if isinstance(data, dict) else data
        )
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None


def _format_of(path: Path, source: Path, fallback: str | None = None) -> Format:
    if path.exists() and path.samefile(source):
        raise SettingError(f"{path} is the input itself. Give another name.")
    try:
        return wrapped(format_within(path.name), Wrapping(path.name))
    except SettingError as error:
        if fallback is None:
            raise SettingError(error.reason.replace(", or set `format`", "")) from None
        return format_for(path, fallback)


def _write(path: Path, file_format: Format, rows: "Rows", allow_empty: bool) -> tuple[str, ...]:
    existing = path if path.is_file() else None
    request = WriteRequest(
        rows,
        table=Path(innermost(path.name)).stem,
        existing=existing,
        allow_empty=allow_empty,
        bulk=True,
        table_given=False,
    )
    if lock := lock_file(path):
        raise UnavailableError(f"{path} is open in another program, as {lock.name} shows.")
    with _appearing_whole(path) as draft:
        return file_format.write(draft, request).notes


@contextlib.contextmanager
def _appearing_whole(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".automator-{secrets.token_hex(8)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise UnavailableError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
