"""Reads Kafka topics. Partitions are assigned by hand, so a read never waits for its group to rebalance."""

import contextlib
import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING

from exports.common.errors import AutomatorError, DataError, MissingExtraError, ServerAwayError
from exports.common.masking import masked

if TYPE_CHECKING:
    from confluent_kafka import KafkaError, TopicPartition

# Its offset, and its value: None for a tombstone.
Message = tuple[int, bytes | None]
MESSAGES_PER_POLL = 2000
POLL_SECONDS = 0.05
DEFAULTS = {
    "client.id": "automator",
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 50,
    "group.protocol": "classic",
}
# No option may change these: they would move offsets before delivery, or pass over messages in silence.
FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "enable.partition.eof": True,
    "allow.auto.create.topics": False,
}

logger = logging.getLogger(__name__)
logger.addFilter(lambda record: logger.isEnabledFor(logging.DEBUG))


@dataclass(frozen=True)
class Brokers:
    """How to reach a Kafka cluster."""

    name: str
    servers: str
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    password: str = field(default="", repr=False)
    # For any one answer, and for the next message.
    seconds: float = 15
    # Those within `options`, which errors must not show.
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def mask(self, message: str) -> str:
        return masked(message, (self.password, *self.secrets))


class Client:
    """A consumer in one group. It reads by offset, and commits only when told to."""

    def __init__(self, brokers: Brokers, group: str) -> None:
        try:
            import confluent_kafka
        except ImportError:
            raise MissingExtraError("Kafka", "kafka") from None
        self._kafka: ModuleType = confluent_kafka
        self._brokers = brokers
        self._last_error = ""
        settings: dict[str, object] = {**DEFAULTS, **brokers.options}
        # This limits a commit's wait for the group's coordinator. The newer protocol refuses it, and waits 45 seconds.
        if str(settings["group.protocol"]).lower() == "classic":
            settings.setdefault("session.timeout.ms", int(brokers.seconds * 1000))
        settings |= FIXED | {"bootstrap.servers": brokers.servers, "group.id": group, "error_cb": self._note_error}
        if brokers.password:
            settings["sasl.password"] = brokers.password
        try:
            self._consumer = self._kafka.Consumer(settings, logger=logger)
        except (self._kafka.KafkaException, TypeError, ValueError) as error:
            reason = brokers.mask(_message_of(error))
            raise AutomatorError(f"The connection {brokers.name!r} has a wrong option: {reason}") from None

    def close(self) -> None:
        with contextlib.suppress(self._kafka.KafkaException):
            self._consumer.close()

    def describe(self) -> str:
        """A line that counts the cluster's brokers and topics."""
        with self._translating_errors():
            cluster = self._consumer.list_topics(timeout=self._brokers.seconds)
        return f"Kafka answers. Brokers: {len(cluster.brokers)}. Topics: {len(cluster.topics)}."

    def extents(self, topic: str) -> dict[int, tuple[int, int]]:
        """Gives for each partition the offset of its oldest message, and the offset that the next one will get."""
        seconds = self._brokers.seconds
        with self._translating_errors():
            found = self._consumer.list_topics(topic, timeout=seconds).topics[topic]
            if found.error and found.error.code() == self._kafka.KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise AutomatorError(f"The connection {self._brokers.name!r} has no topic {topic!r}.")
            if found.error:
                raise self._kafka.KafkaException(found.error)
            places = [self._kafka.TopicPartition(topic, partition) for partition in sorted(found.partitions)]
            extents = {each.partition: self._consumer.get_watermark_offsets(each, timeout=seconds) for each in places}
        if None in extents.values():
            raise self._unavailable("it did not tell where the topic ends")
        return extents

    def committed(self, topic: str, partitions: list[int]) -> dict[int, int]:
        """The group's offsets by partition, where it has any."""
        with self._translating_errors():
            places = [self._kafka.TopicPartition(topic, partition) for partition in partitions]
            answers = self._raise_any_error(self._consumer.committed(places, timeout=self._brokers.seconds))
        return {place.partition: place.offset for place in answers if place.offset >= 0}

    def commit(self, topic: str, offsets: Mapping[int, int]) -> None:
        """Stores the group's offsets, and waits until the brokers confirm them."""
        with self._translating_errors():
            places = [self._kafka.TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]
            self._raise_any_error(self._consumer.commit(offsets=places, asynchronous=False))

    def messages(self, topic: str, partition: int, start: int, end: int) -> Iterator[list[Message]]:
        """Reads a partition from `start` up to, and not including, `end`. Offsets may have gaps."""
        codes = self._kafka.KafkaError
        with self._translating_errors():
            self._consumer.assign([self._kafka.TopicPartition(topic, partition, start)])
            heard_at = time.monotonic()
            while start < end:
                found = []
                for message in self._consumer.consume(min(MESSAGES_PER_POLL, end - start), POLL_SECONDS):
                    error = message.error()
                    if error and error.code() == codes._AUTO_OFFSET_RESET:
                        raise DataError(f"Kafka no longer has the messages of {topic} {partition} from offset {start}.")
                    if error and error.code() != codes._PARTITION_EOF:
                        raise self._kafka.KafkaException(error)
                    if message.partition() != partition:
                        continue
                    if not error and start <= message.offset() < end:
                        found.append((message.offset(), message.value()))
                    start = max(start, message.offset() + (not error))
                if found:
                    yield found
                    heard_at = time.monotonic()
                elif start < end and time.monotonic() - heard_at > self._brokers.seconds:
                    raise self._unavailable(f"no message came for {self._brokers.seconds:g} seconds")

    def _raise_any_error(self, places: list["TopicPartition"]) -> list["TopicPartition"]:
        """Gives the partitions back, or raises the first error among them."""
        if error := next((place.error for place in places if place.error), None):
            raise self._kafka.KafkaException(error)
        return places

    def _note_error(self, error: "KafkaError") -> None:
        """Keeps the client's last error for our own message: a time-out does not name its cause, and these do."""
        if error.code() != self._kafka.KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str()

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except self._kafka.KafkaException as error:
            self._consumer.poll(0)
            raise self._unavailable(_message_of(error)) from None

    def _unavailable(self, reason: str) -> ServerAwayError:
        cause = self._brokers.mask(f"{reason}. {self._last_error}".strip())
        return ServerAwayError(f"Kafka ({self._brokers.name}, at {self._brokers.servers}) failed: {cause}")


def check(brokers: Brokers) -> str:
    """Connects, and gives a line about the cluster. Raises an AutomatorError if it cannot."""
    with contextlib.closing(Client(brokers, "automator-test")) as client:
        return client.describe()


def _message_of(error: Exception) -> str:
    reason = error.args[0]
    return reason.str() if hasattr(reason, "str") else str(reason)
