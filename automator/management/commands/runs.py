from argparse import ArgumentParser

from django.utils import timezone

from automator.management import base
from processes.definitions.records import named_row
from processes.models import Process, Run
from processes.operations.reports import Explainer, run_report, with_details


class Command(base.Command):
    help = "Lists runs, newest first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("process", metavar="PROCESS", nargs="?")
        parser.add_argument("--limit", type=base.positive, default=100)
        parser.add_argument("--json", action="store_true", help="print one JSON array")

    def handle(self, *, process: str | None, limit: int, json: bool, **options: object) -> None:
        chosen = Run.objects.filter(process=named_row(Process, process)) if process else Run.objects.all()
        runs = list(with_details(chosen)[:limit].iterator(500))
        explainer = Explainer()
        reports = [run_report(run, explainer) for run in runs]
        if json:
            self.print_json(reports)
            return
        table = [["RUN", "PROCESS", "STATE", "TRIGGER", "CREATED", "ROWS", ""]]
        for run, report in zip(runs, reports, strict=True):
            created = f"{timezone.localtime(run.created_at):%Y-%m-%d %H:%M:%S}"
            note = " ".join((report["error"] or report["reason"] or "").split())
            table.append(
                [str(run.pk), run.process.name, run.state, run.trigger, created, f"{report['rows']['staged']:,}", note]
            )
        self.print_table(table)
