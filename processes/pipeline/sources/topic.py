"""A Kafka topic's messages. Where each export stands is in our lookups; the group's offsets follow them."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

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
from processes.models import Event, Job, Lookup
from processes.pipeline.context import Work
from processes.pipeline.sources.contract import WHOLE
from processes.pipeline.sources.remembering import RememberingFeed, saved_by
from processes.pipeline.stages import COLUMNS_LOOKUP
from processes.staging import Stage, Stream, stage_streams

# By partition, as JSON has it: the offset of the next message.
Offsets = dict[str, int]


class TopicFeed(RememberingFeed):
    @property
    def remembers(self) -> bool:
        return True

    @cached_property
    def client(self) -> Client:
        brokers = brokers_of(*self.work.snapshot.connection(self.source.connection or ""))
        return self.work.stack.enter_context(closing(Client(brokers, self.source.group)))

    def choose(self) -> bool:
        super().choose()
        work, topic = self.work, self.source.topic
        extents = self.client.extents(topic)
        committed = {str(number): offset for number, offset in self.client.committed(topic, list(extents)).items()}
        ends = {str(number): end for number, (_, end) in extents.items()}
        starts = {}
        for export in work.memory.export_names:
            known = _furthest(committed, _noted(work.memory, export))
            starts[export] = {
                str(number): self._start(number, known.get(str(number)), *extent) for number, extent in extents.items()
            }
        whole = {number: min(each[number] for each in starts.values()) for number in ends}
        parts = {
            export: None if own == ends else WHOLE if own == whole else self._part(own)
            for export, own in starts.items()
        }
        work.remember(starts=whole, ends=ends, parts=parts, quarantine=self._quarantine)
        return whole != ends

    def _start(self, partition: int, known: int | None, oldest: int, end: int) -> int:
        name = self._name(partition)
        if known is not None and known > end:
            raise AutomatorError(
                f"{name} ends at offset {end:,}, but it has been read up to {known:,}. If the topic was made anew, "
                f"delete the lookups named {_lookup_name(self.work.memory)!r} and the group's offsets."
            )
        if known is not None and known < oldest:
            self.work.log(f"{name}: Kafka deleted offsets {known:,} to {oldest - 1:,} unread.", Event.Level.WARNING)
        return max(known or 0, oldest)

    def stage(self, part: str, folder: Path) -> Stage:
        work = self.work
        starts = self._starts_of(part)
        layout, seen = work.snapshot.layout(work.project.layout), set[str]()

        def streams() -> Iterator[Stream]:
            for number, end in work.saved["ends"].items():
                if starts[number] < end:
                    summary = Summary()
                    chunks = self._chunks(int(number), starts[number], end, summary, seen)
                    yield Stream(self._name(number), chunks, summary, record_type_for(layout))

        stage = stage_streams(streams(), layout, folder, work.attempt.progress)
        if stage.count and not work.saved.get("is_accepted") and record_type_for(layout) == "json":
            self._refuse_unknown_fields(seen)
        return stage

    def _chunks(self, partition: int, start: int, end: int, summary: Summary, seen: set[str]) -> Iterator[Chunk]:
        work, name = self.work, self._name(partition)
        layout, own = work.snapshot.layout(work.project.layout), set()
        reader = MessageReader(name, layout, settings.LIMITS, summary, work.scratch)
        for messages in self.client.messages(self.source.topic, partition, start, end):
            items = {self.item_at(name, offset): offset for offset, _ in messages} if self._quarantine else {}
            quarantined = {items[item] for item in lookups.get_many(work.memory.quarantine_name, items)}
            usable = [(offset, value) for offset, value in messages if value is not None and offset not in quarantined]
            summary.filtered += len(messages) - len(usable)
            for chunk in reader.read(usable):
                own |= {fold(column) for column in chunk.rows.schema.names}
                yield chunk
        seen |= own
        # A few messages may well all lack a key that others have.
        absent = [source for source in self._declared().values() if fold(source) not in own]
        if record_type_for(layout) == "json":
            yield Chunk(name, pa.record_batch(dict.fromkeys(absent, pa.nulls(0))), pa.array([], pa.int64()), UNIT)

    def _declared(self) -> dict[str, str]:
        fields = self.work.snapshot.layout(self.work.project.layout).fields
        return {name: field.source or name for name, field in fields.items()}

    def _refuse_unknown_fields(self, seen: set[str]) -> None:
        earlier = json.loads(lookups.get(COLUMNS_LOOKUP, self.work.project_key) or "[]")
        missing = [
            source for name, source in self._declared().items() if fold(source) not in seen and name not in earlier
        ]
        if missing:
            raise DataError(f"No message so far has the column {', '.join(map(repr, missing))}. Check the layout.")

    def is_empty(self, stage: Stage) -> bool:
        """Tombstones and the marks of transactions take up offsets, and are no rows."""
        if stage.count or stage.rejected:
            return False
        for export in self.work.memory.export_names:
            self.note(self.work, self.work.job, self.work.memory, export)
        return True

    def item_at(self, staged_name: str, position: int) -> str:
        return f"{staged_name}, {UNIT} {position}"

    @classmethod
    def note(cls, work: Work, job: Job, memory: ItemLookups, export: str) -> None:
        with work.attempt.fenced():
            offsets = _furthest(_noted(memory, export), saved_by(job, memory)["ends"])
            lookups.put(_lookup_name(memory), _lookup_key(memory, export), json.dumps(offsets))

    def narrow(self, exports: list[str], *, others_have_run: bool) -> None:
        work = self.work
        parts, ends = dict(work.saved["parts"]), work.saved["ends"]
        for export in exports:
            before = self._starts_of(parts[export])
            now = _furthest(before, _noted(work.memory, export))
            starts = {number: min(now[number], end) for number, end in ends.items()}
            if starts != before:
                work.log(f"A later run has since delivered messages of this job to {export}.")
            if starts != before or self._quarantine != work.saved["quarantine"]:
                parts[export] = None if starts == ends else self._part(starts)
        work.remember(parts=parts)

    def finished(self) -> None:
        work = self.work
        noted = [_noted(work.memory, export) for export in work.memory.export_names]
        reached = {number: min(each.get(number, 0) for each in noted) for number in work.saved["ends"]}
        try:
            known = self.client.committed(self.source.topic, list(map(int, reached)))
            if ahead := {int(key): offset for key, offset in reached.items() if offset > known.get(int(key), 0)}:
                work.attempt.save()
                self.client.commit(self.source.topic, ahead)
        except UnavailableError as error:
            work.log(f"The group's offsets are left for the next run to move. {error}", Event.Level.WARNING)

    def _name(self, partition: int | str) -> str:
        return f"{self.source.topic}, partition {partition}"

    @cached_property
    def _quarantine(self) -> str:
        """Changes with the quarantined messages. Empty if there are none."""
        keys = sorted(Lookup.objects.filter(name=self.work.memory.quarantine_name).values_list("key", flat=True))
        return lookups.digest_of(repr(keys)) if keys else ""

    def _part(self, starts: Offsets) -> str:
        return json.dumps([starts, self._quarantine])

    def _starts_of(self, part: str) -> Offsets:
        return self.work.saved["starts"] if part == WHOLE else json.loads(part)[0]


def _lookup_name(memory: ItemLookups) -> str:
    return f"offsets/{memory.project_key}"


def _lookup_key(memory: ItemLookups, export: str) -> str:
    return f"{memory.source.topic}, group {memory.source.group} -> {export}"


def _noted(memory: ItemLookups, export: str) -> Offsets:
    return json.loads(lookups.get(_lookup_name(memory), _lookup_key(memory, export)) or "{}")


def _furthest(one: Offsets, other: Offsets) -> Offsets:
    return {number: max(one.get(number, 0), other.get(number, 0)) for number in one | other}
