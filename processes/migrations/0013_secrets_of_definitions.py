"""Moves what is secret in stored definitions into secrets: in today's, in the history, and in snapshots.

One value of one definition gets one name wherever it stands, so Undo still finds its way. Filled in again, each text is
what it was, so jobs under way go on as they began. Old logs and errors lose the values and the arguments of commands.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from exports.common.groups import in_groups
from exports.common.masking import masked
from exports.models.secrets import encrypt
from processes.definitions.secrets.hiding import program_in
from processes.definitions.secrets.job_data import to_store, with_marks
from processes.definitions.secrets.literals import WEBHOOK, Data, Keep, holders_in, with_references
from processes.definitions.secrets.naming import free_name, stem_of
from processes.definitions.secrets.recognising import is_plain, keys_in_address, marks_secret
from processes.macros.secrets import map_texts, secrets_in

# By model, the columns that hold what a program, a server or a handler has said.
SAID = {
    "processes.Run": ("reason", "error", "progress"),
    "processes.Job": ("reason", "error", "details", "result", "checks"),
    "processes.Notice": ("content", "error"),
    "processes.Status": ("late_reason",),
    "exports.Delivery": ("doubt",),
}
COMMAND_RUN = re.compile(r"((?:Before|After|On failure): .*?: Running (?:'[^']*'|\S+)) .*", re.DOTALL)
COMMAND_AWAITED = re.compile(
    r"(the command \S++).*?(?= to end with -?[0-9]+ \(it gave | \(it took longer | \(it cannot be started)", re.DOTALL
)


class Conversion:
    def __init__(self, apps: Apps) -> None:
        self.apps = apps
        # By the definition that it came from, its label and its value.
        self.names: dict[tuple[object, str, str], str] = {}
        self.values: dict[str, str] = {}
        self.numbers: dict[str, int] = {}
        # Two connections with the same string must still have the same one.
        self.strings: dict[str | None, str] = {}
        self.telltales: set[str] = set()

    def rows(self, label: str) -> Any:
        return self.apps.get_model(label if "." in label else f"processes.{label}")._default_manager

    def each(self, rows: Any) -> Iterator[Any]:
        """The rows, a few at a time, so that they can be written meanwhile."""
        for numbers in in_groups(list(rows.order_by("-pk").values_list("pk", flat=True))):
            yield from rows.filter(pk__in=numbers).order_by("-pk")

    def keeper(self, owner: object, owner_name: str) -> Keep:
        def keep(label: str, value: str) -> str:
            key = owner, stem_of("", label), value
            if key not in self.names:
                name = self.names[key] = free_name(stem_of(owner_name, label), self.values)
                self.values[name] = value
                self.numbers[name] = self.rows("exports.Secret").create(name=name, encrypted_value=encrypt(value)).pk
                is_address = label.partition(".")[0] == WEBHOOK
                self.telltales.update(keys_in_address(value) if is_address else ())
                if not is_plain(value) or (marks_secret(label, value) and not is_address):
                    self.telltales.add(value)
            return self.names[key]

        return keep

    def connection(self, number: int, data: Data) -> Data:
        if (odbc := data.get("odbc")) in self.strings:
            return data | {"odbc": self.strings[odbc]}
        moved = with_references(_escaped(data, "odbc", "options"), self.keeper(("connection", number), data["name"]))
        self.strings |= {odbc: moved["odbc"]} if odbc else {}
        return moved

    def process(self, number: object, data: Data) -> Data:
        for alert in data.get("alerts", ()):
            alert |= _escaped(alert, "webhook")
        for project in data.get("projects", ()):
            project |= _escaped(project, "data")
            for prerequisite in project.get("prerequisites", ()):
                prerequisite |= _escaped(prerequisite, "command")
        # Logs quote a command that was written as one line whole, as its program.
        lines = [holder["command"][0] for holder in holders_in(data) if holder.get("command")]
        self.telltales.update(rest for line in lines if not is_plain(rest := line.removeprefix(program_in(line))))
        return with_references(data, self.keeper(("process", number), data["name"]))

    def convert_rows(self) -> None:
        """Today's definitions come first, so that theirs are the names with no number."""
        for row in self.rows("exports.Connection").order_by("name"):
            _save(row, self.connection(row.pk, {"name": row.name, "odbc": row.odbc, "options": row.options}))
        for model, to_process, columns in (
            ("Alert", "process", ("webhook",)),
            ("Project", "process", ("data",)),
            ("Prerequisite", "project__process", ("command",)),
            ("Action", "project__process", ("webhook", "command", "data")),
            ("Notice", "process", ("webhook",)),
        ):
            for row in self.rows(model).select_related(to_process).order_by("pk"):
                process = row.project.process if "__" in to_process else row.process
                data = {column: getattr(row, column) for column in columns}
                data = data if model == "Action" else _escaped(data, *columns)
                _save(row, with_references(data, self.keeper(("process", process.pk), process.name)))

    def convert_history(self) -> None:
        for section, convert in (("connections", self.connection), ("processes", self.process)):
            for row in self.each(self.rows("Change").filter(section=section)):
                versions = {"before": row.before, "after": row.after}
                row.before, row.after = (data and convert(row.object_id, data) for data in versions.values())
                row.save(update_fields=list(versions))

    def convert_snapshots(self) -> None:
        owners = dict(self.rows("Job").order_by().values_list("snapshot", "run__process").distinct())
        owners |= dict(self.rows("Run").order_by().values_list("snapshot", "process").distinct())
        owners |= dict(self.rows("Process").values_list("snapshot", "pk"))
        for row in self.each(self.rows("Snapshot").all()):
            data, before = row.definitions, repr(row.definitions)
            [process] = data["processes"]
            data["processes"] = [self.process(owners.get(row.pk, process["name"]), process)]
            for index, each in enumerate(data.get("connections", ())):
                data["connections"][index] = self.connection(row.identities["connections"][each["name"]], each)
            if repr(data) != before:
                row.identities["secrets"] = {
                    name: self.numbers[name] for name in secrets_in(data) if name in self.numbers
                }
                # The old one was a hash of the secrets too.
                row.digest = uuid.uuid4().hex
                row.save()
                self.convert_jobs(row.pk, secrets_in([each.get("data") for each in holders_in(data["processes"][0])]))

    def convert_jobs(self, snapshot: int, names: list[str]) -> None:
        """The jobs of handlers hold a copy of their data."""
        values = {name: self.values[name] for name in names if name in self.values}
        jobs = self.rows("Job").filter(snapshot=snapshot).exclude(handler__startswith="automator.")
        for job in self.each(jobs) if values else ():
            data, parts = to_store(with_marks(job.data, values))
            if parts:
                _save(job, {"data": data, "checkpoint": json.dumps(json.loads(job.checkpoint) | {"data_parts": parts})})

    def convert_logs(self) -> None:
        # A log has an argument as a shell would quote it.
        hidden = self.telltales | {value.replace("'", "'\"'\"'") for value in self.telltales}
        anywhere = re.compile("|".join(map(re.escape, hidden)) or "(?!)")

        def mask(text: str) -> str:
            return masked(text, hidden) if anywhere.search(text) else text

        def abridged(text: str) -> str:
            return COMMAND_AWAITED.sub(r"\1", found[1] if (found := COMMAND_RUN.fullmatch(text)) else text)

        def event(message: str, full_message: str) -> tuple[str, str]:
            short = abridged(whole := mask(message))
            return short, "" if short == whole else whole

        def said(*columns: object) -> list[object]:
            return map_texts(columns, lambda text: abridged(mask(text)))

        def answer(result: Data) -> list[Data]:
            return [result | {key: map_texts(result[key], mask) for key in ("output", "body") if key in result}]

        self.rewrite("exports.Delivery", ("result",), answer)
        self.rewrite("Event", ("message", "full_message"), event)
        for label, columns in SAID.items():
            self.rewrite(label, columns, said)

    def rewrite(self, label: str, columns: tuple[str, ...], change: Callable[..., Any]) -> None:
        rows, last = self.rows(label).order_by("pk").values_list("pk", *columns), 0
        while some := list(rows.filter(pk__gt=last)[:2000]):
            for last, *old in some:
                if (new := list(change(*old))) != old:
                    self.rows(label).filter(pk=last).update(**dict(zip(columns, new, strict=True)))


def _escaped(data: Data, *keys: str) -> Data:
    """These keys knew no $${, and now take it for ${."""
    return data | {key: map_texts(data[key], lambda text: text.replace("$${", "$$${")) for key in keys if key in data}


def _save(row: Any, data: Data) -> None:
    if changed := {column: value for column, value in data.items() if value != getattr(row, column)}:
        type(row)._default_manager.filter(pk=row.pk).update(**changed)


def convert(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        # Or the old text would stay in the file's free space.
        editor.connection.cursor().execute("PRAGMA secure_delete=ON")
    conversion = Conversion(apps)
    conversion.convert_rows()
    conversion.convert_snapshots()
    conversion.convert_history()
    conversion.convert_logs()


class Migration(migrations.Migration):
    dependencies = [("processes", "0012_secrets"), ("exports", "0004_secrets")]

    operations = [migrations.RunPython(convert)]
