import datetime
from argparse import ArgumentParser

from automator.management import base
from processes.definitions.records import named_row
from processes.models import Process
from processes.operations.load_reports import LoadReport, load_reports, with_process
from processes.operations.searching import find_loads, listed_loads
from processes.support.storable import storable


class Command(base.Command):
    help = "Lists loads, newest first, with where their rows went."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("process", metavar="PROCESS", nargs="?")
        parser.add_argument("--file", metavar="TEXT", default="", help="only files whose path has this text")
        parser.add_argument("--date", metavar="DATE", type=base.day, help="only the loads of this date")
        parser.add_argument("--limit", type=base.positive, default=100)
        parser.add_argument("--json", action="store_true", help="print one JSON array")

    def handle(
        self, *, process: str | None, file: str, date: datetime.date | None, limit: int, json: bool, **options: object
    ) -> None:
        name = named_row(Process, process).name if process else ""
        loads = list(with_process(find_loads(listed_loads(), process=name, file=storable(file), day=date))[: limit + 1])
        reports = load_reports(loads[:limit])
        if json:
            self.print_json(reports)
        else:
            self.print_table([["LOAD", "PROCESS", "FILE", "DATE", "STATE", "ROWS", "WENT TO"], *map(_line, reports)])
        if len(loads) > limit:
            self.stderr.write(f"These are the newest {limit:,}. --limit gives more.")


def _line(load: LoadReport) -> list[str]:
    targets = (
        each["target"] + ("" if each["state"] == "delivered" else f" ({each['state'].replace('_', ' ')})")
        for each in load["exports"]
    )
    rows = "" if load["rows"] is None else f"{load['rows']:,}"
    process = " ".join([load["process"], *(f"{name}={text}" for name, text in load["parameters"].items())])
    return [str(load["id"]), process, load["file"] or "", load["date"], load["state"], rows, ", ".join(targets)]
