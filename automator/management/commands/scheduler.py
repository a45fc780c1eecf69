import faulthandler
import signal
from argparse import SUPPRESS, ArgumentParser

from django.conf import settings

from automator.management import base
from automator.supervisor import obey_supervisor
from exports.common.posix import STOP_SIGNALS
from processes.nodes.scheduler import Scheduler
from processes.support import wakeups

# A scheduler that is stuck for so many leases ends itself, so that it is started afresh.
STUCK_LEASES, LEAST_STUCK_SECONDS = 2, 10.0


class Command(base.Command):
    help = "Runs the scheduler and the monitor only."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--supervised", action="store_true", help=SUPPRESS)

    def handle(self, *, supervised: bool, **options: object) -> None:
        scheduler = Scheduler()
        with wakeups.Listener() as stopped:
            for number in STOP_SIGNALS:
                signal.signal(number, lambda *_: stopped.wake())
            if supervised:
                obey_supervisor(stopped.wake)
            # Before the start, since a duty may spin in its very first round.
            _end_when_stuck(scheduler)
            scheduler.start()
            while not stopped.wait(1):
                _end_when_stuck(scheduler)
        scheduler.stop()
        faulthandler.cancel_dump_traceback_later()


def _end_when_stuck(scheduler: Scheduler) -> None:
    """Sets anew the timer that logs where each thread stands, and ends this process.

    It runs outside the interpreter, so it also goes off when native code spins and no thread of ours can move.
    """
    limit = max(STUCK_LEASES * settings.LEASE.total_seconds(), LEAST_STUCK_SECONDS)
    faulthandler.dump_traceback_later(max(limit - scheduler.longest_round(), 0.01), exit=True)
