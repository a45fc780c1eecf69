from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

from automator.environment import limits
from automator.management import base
from exports.common.shapes import dump
from exports.common.yaml_text import format_yaml
from processes.extract.contract import Source


class Command(base.Command):
    help = "Prints a layout for a sample file, with proposed field types."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("input", metavar="INPUT", type=base.existing_file)
        parser.add_argument("--copybook", metavar="FILE", type=base.existing_file, help="the sample's COBOL copybook")
        parser.add_argument("--encoding", metavar="NAME", help="the sample's character set, such as windows-1252")
        parser.add_argument("--table", metavar="NAME", help="the table of an Access database")
        parser.add_argument("--records-path", metavar="PATH", help="where the records are in JSON or XML")
        parser.add_argument("--pages", metavar="PAGES", help="the pages of a PDF, such as 2-5")
        parser.add_argument("--record-type", metavar="NAME", help="the kind of layout, such as report")
        base.add_password_argument(parser)

    def handle(self, *, input: Path, copybook: Path | None, password: str | None, **options: object) -> None:
        from processes.extract.suggest import suggest_checks, suggest_with_notes

        text = copybook.read_text(encoding="utf-8-sig", errors="replace") if copybook else None
        stated = {
            key: options[key]
            for key in ("encoding", "table", "records_path", "pages", "record_type")
            if options.get(key)
        }
        source = replace(Source.in_its_folder(input), password=password)
        layout, notes = suggest_with_notes(source, limits(), text, stated)
        self.stdout.write(format_yaml(dump(layout)), ending="")
        if checks := suggest_checks(source, layout, limits()):
            # They belong to a project, so as comments they leave the output a layout.
            lines = [
                "These balance on the sample. Give them to the project:",
                *format_yaml({"checks": checks}).splitlines(),
            ]
            self.stdout.write("".join(f"# {line}\n" for line in lines), ending="")
        for note in notes:
            self.stderr.write(note, style_func=str)
