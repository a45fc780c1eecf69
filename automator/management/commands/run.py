import contextlib
import sys
from argparse import ArgumentParser, ArgumentTypeError
from datetime import date, datetime

from automator.management import base
from automator.wait_for_end import wait_for_end
from exports.models import Delivery, DeliveryState
from processes.definitions.records import named_row
from processes.lifecycle.starting import start_run
from processes.models import Node, Process, Run, Trigger
from processes.models.states import ACTIVE_RUNS, GOOD_RUNS
from processes.operations.reports import Explainer, RunReport, run_report, with_details
from processes.triggers.growth import GrowthWatcher


def moment(text: str) -> date | datetime:
    try:
        return date.fromisoformat(text) if len(text) <= len("2027-01-31") else datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"give a date like 2027-01-31 or 2027-01-31T06:00, not {text}") from None


class Command(base.Command):
    help = "Starts a run and follows it to its end."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("process", metavar="PROCESS")
        parser.add_argument("--no-wait", action="store_true", help="only queue it")
        parser.add_argument("--force", action="store_true", help="also take what was delivered before")
        parser.add_argument("--as-of", metavar="DATE", type=moment, help="the run's own date, for naming macros")
        parser.add_argument("--json", action="store_true", help="print the run as JSON")

    def handle(
        self, *, process: str, no_wait: bool, force: bool, as_of: date | None, json: bool, **options: object
    ) -> None:
        row = named_row(Process, process)
        if not (no_wait or Node.objects.alive().filter(role=Node.Role.SCHEDULER, is_temporary=False).exists()):
            GrowthWatcher(row).catch_up()
        run = start_run(row, force=force, as_of=as_of)
        if not no_wait:
            try:
                wait_for_end(run, quiet=json)
            except KeyboardInterrupt:
                self.stderr.write(
                    f"{run} has not ended. A server, or this process's next run command, goes on with it."
                )
                raise
        report = run_report(with_details(Run.objects.filter(pk=run.pk)).get(), Explainer())
        # The exit status tells how the run ended, whether or not anybody reads on.
        with contextlib.suppress(BrokenPipeError):
            if json:
                self.print_json(report)
            elif no_wait:
                self.stdout.write(f"{run} of {process} is queued.")
            else:
                self._print_summary(report)
        if report["error"]:
            self.stderr.write(report["error"])
        if not no_wait and run.state not in GOOD_RUNS:
            sys.exit(base.FAILED)

    def _print_summary(self, report: RunReport) -> None:
        counts = ", ".join(f"{count:,} {name}" for name, count in report["rows"].items())
        self.stdout.write(
            f"Run {report['id']} of {report['process']} {report['state']}. {report['reason'] or f'Rows: {counts}.'}"
        )
        for item in report["passed_over"]:
            self.stdout.write(f"  passed over {item['path']}: {item['reason']}")
        for delivery in Delivery.objects.filter(run_number=report["id"], moment="export", state=DeliveryState.DONE):
            self.stdout.write(f"  {delivery.result.get('rows', 0):,} rows to {delivery.label}")
        later = Run.objects.filter(process__runs=report["id"], pk__gt=report["id"], state__in=ACTIVE_RUNS)
        if next_run := later.filter(trigger=Trigger.CONTINUATION).first():
            self.stdout.write(f"{next_run} takes the next items, on a server or with this process's next run command.")
