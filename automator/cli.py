"""The `automator` command, which `manage.py` is too."""

import os
import sys

from automator import __version__
from exports.common.errors import AutomatorError

# Django's own, with which people make and mend users. They may be the first to touch the database.
FOR_USERS = ("changepassword", "createsuperuser", "shell")
INTERRUPTED = 130


def main() -> None:
    try:
        _dispatch()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        pass
    finally:
        _flush()


def _flush() -> None:
    """Flushes the output.

    A reader that has seen enough, such as `head`, changes neither the exit status nor what is said.
    """
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch() -> None:
    """Sets Django up where the command needs it, and runs the command."""
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands

    argv = ["automator", *sys.argv[1:]]
    name = argv[1] if len(argv) > 1 else "help"
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if _run_standalone(name, argv):
        return
    os.environ["DJANGO_SETTINGS_MODULE"] = "automator.settings"
    try:
        import django

        django.setup()
        if name in FOR_USERS:
            from automator.database import prepare_database

            prepare_database()
    except (AutomatorError, ImproperlyConfigured) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    if name in ("help", "--help", "-h") and len(argv) <= 2:
        print(_overview())
    elif name not in (*get_commands(), "help"):
        print(f"{name!r} is not a command.\n\n{_overview()}", file=sys.stderr)
        sys.exit(2)
    else:
        execute_from_command_line(argv)


def _run_standalone(name: str, argv: list[str]) -> bool:
    """Runs the command if it needs neither settings nor a home, since it starts faster without them."""
    if name in ("version", "--version") or argv[2:] == ["--version"]:
        print(f"Automator {__version__}")
    elif name == "convert":
        from automator.management.commands import convert

        convert.Command().run_from_argv(argv)
    elif name == "suggest":
        from automator.management.commands import suggest

        suggest.Command().run_from_argv(argv)
    else:
        return False
    return True


def _overview() -> str:
    from django.core.management import get_commands, load_command_class

    own = sorted(name for name, app in get_commands().items() if app == "automator")
    lines = [f"  {name:<10}{load_command_class('automator', name).help}" for name in own]
    return "\n".join(
        [
            "usage: automator COMMAND [--help]",
            "       automator --version",
            "",
            *lines,
            "",
            "Django's changepassword works too.",
        ]
    )
