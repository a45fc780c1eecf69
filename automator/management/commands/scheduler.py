import signal
from argparse import SUPPRESS, ArgumentParser

from automator.management import base
from automator.supervisor import obey_supervisor
from processes.nodes.scheduler import Scheduler
from processes.support import wakeups


class Command(base.Command):
    help = "Runs the scheduler and the monitor only."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--supervised", action="store_true", help=SUPPRESS)

    def handle(self, *, supervised: bool, **options: object) -> None:
        scheduler = Scheduler()
        with wakeups.Listener() as stopped:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: stopped.wake())
            if supervised:
                obey_supervisor(stopped.wake)
            scheduler.start()
            while not stopped.wait(1):
                pass
        scheduler.stop()
