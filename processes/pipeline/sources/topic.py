"""A Kafka topic's messages. Where each export stands is in our lookups; the group's offsets follow them."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property

import pyarrow as pa
from django.conf import settings

from exports.brokers import Client
from exports.common.errors import AutomatorError, DataError, UnavailableError
from processes.definitions.places import brokers_of
from processes.extract.contract import Chunk, Summary
from processes.extract.headers import fold
from processes.extract.messages import UNIT, MessageReader, record_type_for
from processes.inputs import lookups
from processes.inputs.item_lookups import ItemLookups
from processes.loads.arrivals import origin_of
from processes.models import Event, Job, Lookup
from processes.models.checkpoint import Offsets
from processes.models.items import OFFSETS
from processes.pipeline.checks.columns import last_columns
from processes.pipeline.context import ProjectContext
from processes.pipeline.prepare import Streams
from processes.pipeline.sources.contract import WHOLE, NothingNewError
from processes.pipeline.sources.remembering import RememberingSource
from processes.staging import Stage, Stream


class TopicSource(RememberingSource):
    def __init__(self, context: ProjectContext) -> None:
        super().__init__(context)
        self.place = context.checkpoint.topic
        # The folded names of the columns that any message has had.
        self._seen: set[str] = set()

    @property
    def remembers(self) -> bool:
        return True

    @cached_property
    def client(self) -> Client:
        brokers = brokers_of(*self.context.snapshot.connection(self.input.connection or ""))
        return self.context.stack.enter_context(closing(Client(brokers, self.input.group)))

    def choose(self) -> None:
        super().choose()
        context, topic = self.context, self.input.topic
        extents = self.client.extents(topic)
        committed = {str(number): offset for number, offset in self.client.committed(topic, list(extents)).items()}
        ends = {str(number): end for number, (_, end) in extents.items()}
        starts = {}
        for export in context.item_lookups.export_names:
            known = _furthest(committed, _noted(context.item_lookups, export))
            starts[export] = {
                str(number): self._start(number, known.get(str(number)), *extent) for number, extent in extents.items()
            }
        whole = {number: min(each[number] for each in starts.values()) for number in ends}
        parts = {
            export: None if own == ends else WHOLE if own == whole else self._part(own)
            for export, own in starts.items()
        }
        self.place.starts, self.place.ends, self.place.quarantine = whole, ends, self._quarantine
        context.checkpoint.parts = parts
        if whole == ends:
            raise NothingNewError

    def _start(self, partition: int, known: int | None, oldest: int, end: int) -> int:
        name = self._name(partition)
        if known is not None and known > end:
            raise AutomatorError(
                f"{name} ends at offset {end:,}, but it has been read up to {known:,}. If the topic was made anew, "
                f"delete the lookups named {_lookup_name(self.context.item_lookups)!r} and the group's offsets."
            )
        if known is not None and known < oldest:
            self.context.log(f"{name}: Kafka deleted offsets {known:,} to {oldest - 1:,} unread.", Event.Level.WARNING)
        return max(known or 0, oldest)

    def rows(self, part: str) -> Streams:
        starts, record_type = self._starts_of(part), record_type_for(self.context.layout)

        def streams() -> Iterator[Stream]:
            for number, end in self.place.ends.items():
                if starts[number] < end:
                    summary = Summary()
                    chunks = self._chunks(int(number), starts[number], end, summary)
                    yield Stream(self._name(number), chunks, summary, record_type)

        return Streams(streams())

    def after_read(self, part: str, as_read: Stage) -> None:
        context = self.context
        if context.checkpoint.is_accepted:
            return
        if as_read.count and record_type_for(context.layout) == "json":
            self._refuse_unknown_fields()
        # Tombstones and the marks of transactions take up offsets, and are no rows.
        if not (as_read.count or as_read.rejected):
            for export in context.item_lookups.export_names:
                self.note(context, context.job, context.item_lookups, export)
            raise NothingNewError
        self.take(origin_of(self.input.topic), as_read)

    def _chunks(self, partition: int, start: int, end: int, summary: Summary) -> Iterator[Chunk]:
        context, name = self.context, self._name(partition)
        layout, own = context.layout, set()
        reader = MessageReader(name, layout, settings.LIMITS, summary, context.scratch)
        for messages in self.client.messages(self.input.topic, partition, start, end):
            items = {self.item_at(name, offset): offset for offset, _ in messages} if self._quarantine else {}
            quarantined = {items[item] for item in lookups.get_many(context.item_lookups.quarantine_name, items)}
            usable = [(offset, value) for offset, value in messages if value is not None and offset not in quarantined]
            summary.filtered += len(messages) - len(usable)
            for chunk in reader.read(usable):
                own |= {fold(column) for column in chunk.rows.schema.names}
                yield chunk
        self._seen |= own
        # A few messages may well all lack a key that others have.
        absent = [source for source in self._declared().values() if fold(source) not in own]
        if record_type_for(layout) == "json":
            yield Chunk(name, pa.record_batch(dict.fromkeys(absent, pa.nulls(0))), pa.array([], pa.int64()), UNIT)

    def _declared(self) -> dict[str, str]:
        fields = self.context.layout.fields
        return {name: field.source or name for name, field in fields.items()}

    def _refuse_unknown_fields(self) -> None:
        earlier = last_columns(self.context) or []
        missing = [
            source
            for name, source in self._declared().items()
            if fold(source) not in self._seen and name not in earlier
        ]
        if missing:
            raise DataError(f"No message so far has the column {', '.join(map(repr, missing))}. Check the layout.")

    def item_at(self, staged_name: str, position: int) -> str:
        return f"{staged_name}, {UNIT} {position}"

    @classmethod
    def note(cls, context: ProjectContext, job: Job, item_lookups: ItemLookups, export: str) -> None:
        with context.attempt.fenced():
            offsets = _furthest(_noted(item_lookups, export), job.checkpoint.of(item_lookups.project.name).topic.ends)
            lookups.put(_lookup_name(item_lookups), _lookup_key(item_lookups, export), json.dumps(offsets))

    def narrow(self, exports: list[str], *, others_have_run: bool) -> None:
        context = self.context
        parts, ends = dict(context.checkpoint.parts), self.place.ends
        for export in exports:
            before = self._starts_of(parts[export] or WHOLE)
            now = _furthest(before, _noted(context.item_lookups, export))
            starts = {number: min(now[number], end) for number, end in ends.items()}
            if starts != before:
                context.log(f"A later run has since delivered messages of this job to {export}.")
            if starts != before or self._quarantine != self.place.quarantine:
                parts[export] = None if starts == ends else self._part(starts)
        context.checkpoint.parts = parts

    def finished(self) -> None:
        context = self.context
        noted = [_noted(context.item_lookups, export) for export in context.item_lookups.export_names]
        reached = {number: min(each.get(number, 0) for each in noted) for number in self.place.ends}
        try:
            known = self.client.committed(self.input.topic, list(map(int, reached)))
            if ahead := {int(key): offset for key, offset in reached.items() if offset > known.get(int(key), 0)}:
                context.attempt.save()
                self.client.commit(self.input.topic, ahead)
        except UnavailableError as error:
            context.log(f"The group's offsets are left for the next run to move. {error}", Event.Level.WARNING)

    def _name(self, partition: int | str) -> str:
        return f"{self.input.topic}, partition {partition}"

    @cached_property
    def _quarantine(self) -> str:
        """A digest of the quarantined messages. It is empty if there are none."""
        keys = sorted(
            Lookup.objects.filter(name=self.context.item_lookups.quarantine_name).values_list("key", flat=True)
        )
        return lookups.digest_of(repr(keys)) if keys else ""

    def _part(self, starts: Offsets) -> str:
        return json.dumps([starts, self._quarantine])

    def _starts_of(self, part: str) -> Offsets:
        return self.place.starts if part == WHOLE else json.loads(part)[0]


def _lookup_name(item_lookups: ItemLookups) -> str:
    return OFFSETS + item_lookups.project_key


def _lookup_key(item_lookups: ItemLookups, export: str) -> str:
    return f"{item_lookups.source.topic}, group {item_lookups.source.group} -> {export}"


def _noted(item_lookups: ItemLookups, export: str) -> Offsets:
    return json.loads(lookups.get(_lookup_name(item_lookups), _lookup_key(item_lookups, export)) or "{}")


def _furthest(one: Offsets, other: Offsets) -> Offsets:
    return {number: max(one.get(number, 0), other.get(number, 0)) for number in one | other}
