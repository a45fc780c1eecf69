"""Proposes a layout for a page's sample, and proposes again around what a person has typed.

A page that shows a proposal carries it along. Whatever differs from it on that page is the person's, and stays.
"""

import contextlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile

from exports.common.errors import AutomatorError, DataError
from exports.common.shapes import dump, keys_of, load, load_key
from processes.admin.definitions import samples
from processes.admin.definitions.forms import Group
from processes.admin.definitions.forms.control import default_of
from processes.extract.contract import Source
from processes.extract.field import Field
from processes.extract.layout import Layout
from processes.extract.record_types import RECORD_TYPES
from processes.extract.settings import TextSettings
from processes.support.isolated_calls import isolated

LARGEST_COPYBOOK = 4 * 1024**2
# Keys of a layout, as plain data that `dump` would give.
Data = dict[str, Any]


@dataclass(frozen=True)
class Proposal:
    """A layout for a page to show, with what a person should check."""

    layout: Data
    notes: list[str] = field(default_factory=list)
    # The layout without what the person has typed. None where no sample is asked again, as after a copybook.
    untouched: Data | None = None

    @property
    def carried(self) -> str:
        """What the page sends back as `_proposal`."""
        return "" if self.untouched is None else json.dumps(self.untouched)


def untouched_in(carried: str) -> Data | None:
    """Reads back what a page has carried. None if it shows no proposal."""
    with contextlib.suppress(ValueError, RecursionError, AutomatorError):
        if isinstance(data := json.loads(carried), dict):
            return normalised(data)
    return None


def on_page(form: Group) -> Data:
    """The settings in a layout's form. Each must be valid, but together they need not make a layout yet."""
    for control in form.children.values():
        if control.applies and control.value is not None:
            control.check()
            for fault in control.faulty():
                raise AutomatorError(f"{fault.label}: {fault.errors[0]}")
    return normalised(form.value)


def from_sample(source: Source, shown: Data, untouched: Data) -> Proposal:
    """Proposes a layout that keeps each setting and field in which `shown` differs from `untouched`."""
    from processes.extract.suggest import suggest_with_notes
    from processes.pipeline.preview import preview

    typed = _typed_settings(shown, untouched)
    stated = dict(typed)
    own_keys = typed.keys() - keys_of(TextSettings).keys()
    if shown.get("record_type") and any(keys_of(Layout)[name].metadata["only"] for name in own_keys):
        stated["record_type"] = shown["record_type"]
    # Only a person's pattern can run for years, and a first proposal for a large workbook may take its time.
    call = isolated if stated else lambda function, *arguments: function(*arguments)
    layout, notes = call(suggest_with_notes, source, settings.LIMITS, None, stated)
    tried = call(preview, source, layout, settings.LIMITS, 1)
    # The preview says these itself, and stops when they are mended.
    repeated = (*tried.notes, *map(str, tried.rejects))
    notes = [note for note in notes if not note.endswith(repeated) and "`encoding`" not in note]
    if (kind := RECORD_TYPES.get(layout.record_type or "")) and kind.has_ruler:
        # The designer shows which lines are taken.
        notes = [note for note in notes if note != kind.proposal_note]
    proposed = dump(layout)
    if layout.num_trailer_lines == "auto" and "num_trailer_lines" not in typed:
        notes.append("A notice below the table is left out. If it holds rows, set `num_trailer_lines` to 0.")
    fields, untouched_fields = _merged_fields(*(each.get("fields", {}) for each in (proposed, shown, untouched)))
    return Proposal(
        normalised(proposed | {"fields": fields}),
        notes,
        _except(proposed, typed, untouched) | {"fields": untouched_fields},
    )


def from_copybook(copybook: UploadedFile, token: str, user: User) -> Proposal:
    """Proposes the layout that a copybook describes, fitted to the sample if there is one."""
    from processes.extract.archives import members, on_disk
    from processes.extract.binary.copybook import layout_settings

    if (copybook.size or 0) > LARGEST_COPYBOOK:
        raise DataError(f"{copybook.name} is too large to be a copybook.")
    text, sample = copybook.read().decode("utf-8-sig", "replace"), None
    notes: list[str] = []
    with contextlib.ExitStack() as stack:
        # A copybook needs no sample, and the preview says what is wrong with one.
        with contextlib.suppress(AutomatorError):
            files = contextlib.closing(members(stack.enter_context(samples.opened(token, user)), settings.LIMITS))
            sample = stack.enter_context(on_disk(next(stack.enter_context(files))))
        return Proposal(dump(load(Layout, layout_settings(text, sample, notes))), notes)


def with_columns_of(added: Collection[str], shown: Data) -> Data:
    """Takes the columns of fields that were just added off the list of those that are left out."""
    from processes.extract.headers import fold

    wanted = {_column_of(name, shown["fields"]) for name in added}
    left_out = [name for name in shown.get("exclude_columns", ()) if fold(name) not in wanted]
    return normalised(shown | {"exclude_columns": left_out})


def in_place(source: Source, shown: Data, added: Collection[str]) -> Proposal:
    """Keeps the columns of added fields where they were. Fields come first, so the columns before get fields too."""
    import pyarrow as pa

    from processes.extract.headers import fold
    from processes.extract.sample import SAMPLE_RECORDS
    from processes.extract.values.proposing import propose
    from processes.pipeline.preview import preview

    if not added:
        return Proposal(shown)
    given = shown["fields"]
    fields = {name: each for name, each in given.items() if name not in added}
    rows = isolated(preview, source, load(Layout, shown | {"fields": fields}), settings.LIMITS, SAMPLE_RECORDS).rows
    others = [column for column in rows.column_names if column not in fields]
    names = {_column_of(name, given): name for name in added}
    last = max((place for place, column in enumerate(others) if fold(column) in names), default=-1)
    for column in others[: last + 1]:
        if name := names.get(fold(column)):
            fields[name] = given[name]
        else:
            values = rows[column].combine_chunks()
            is_text = pa.types.is_string(values.type)
            fields[column] = dump(Field() if is_text else propose(column, values, None, False)[0])
    new = ", ".join(repr(name) for name in fields if name not in given)
    notes = [f"So that the columns keep their order, there are now fields for {new} too."] if new else []
    return Proposal(normalised(shown | {"fields": fields | given}), notes)


def normalised(data: Mapping[str, object]) -> Data:
    """Spells each setting as `dump` does, so that those of a form and of a proposal can be compared."""
    keys = [key for key in keys_of(Layout).values() if data.get(key.name) is not None]
    return {key.name: value for key in keys if (value := dump(load_key(key, data[key.name]))) != default_of(key)}


def _typed_settings(shown: Data, untouched: Data) -> Data:
    """The settings, other than fields, that the person has set or emptied."""
    kind = shown.get("record_type")
    return {
        name: shown.get(name, default_of(key))
        for name, key in keys_of(Layout).items()
        if name != "fields"
        and (not kind or kind in (key.metadata["only"] or [kind]))
        # As text, since the order of columns counts.
        and repr(shown.get(name)) != repr(untouched.get(name))
    }


def _merged_fields(proposed: Data, shown: Data, untouched: Data) -> tuple[Data, Data]:
    """The proposed fields with the person's in their places, and then without them."""
    typed = {name: each for name, each in shown.items() if each != untouched.get(name)}
    taken = {_column_of(name, typed) for name in typed}
    fields = {name: each for name, each in proposed.items() if name in shown or _column_of(name, proposed) not in taken}
    fields |= typed
    before, now = ([_column_of(name, each) for name in each] for each in (untouched, shown))
    is_reordered = [each for each in before if each in now] != [each for each in dict.fromkeys(now) if each in before]
    order = now if is_reordered else [_column_of(name, proposed) for name in proposed]
    places = {column: place for place, column in enumerate(dict.fromkeys(order))}
    names = sorted(fields, key=lambda name: places.get(_column_of(name, fields), len(places)))
    return {name: fields[name] for name in names}, _except(proposed, typed, untouched)


def _except(proposed: Data, typed: Collection[str], untouched: Data) -> Data:
    """What was proposed, but for the typed names what they differ from, so that they go on counting as typed."""
    merged = proposed | {name: untouched.get(name) for name in typed}
    return {name: value for name, value in merged.items() if value is not None}


def _column_of(name: str, fields: Data) -> str:
    """The file's column that a field reads, as columns are compared."""
    from processes.extract.headers import fold

    return fold((fields[name].get("source") if isinstance(fields[name], dict) else None) or name)
