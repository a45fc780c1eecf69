from argparse import ArgumentParser

from automator.management import base
from exports.common.yaml_text import format_yaml
from processes.definitions.files import dump_data


class Command(base.Command):
    help = "Prints definitions, without secrets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("processes", metavar="PROCESS", nargs="*", help="only these, with what they refer to")

    def handle(self, *, processes: list[str], **options: object) -> None:
        self.stdout.write(format_yaml(dump_data(processes)), ending="")
