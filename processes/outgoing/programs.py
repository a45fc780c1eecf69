"""Runs a user's program: with no shell, in the default location's folder, and without Automator's secrets."""

import os
import re
import subprocess
import threading
from collections.abc import Sequence
from typing import IO

from exports.common.errors import DataError
from exports.common.posix import kill_family
from exports.models import Connection, Location
from processes.definitions.defaults import working_folder
from processes.support.subprocesses import CHECKOUT

OWN_VARIABLES = re.compile(r"AUTOMATOR_.*(PASSWORD|SECRET|TOKEN|KEY).*|DATABASE_URL|DJANGO_SETTINGS_MODULE")
# Of a longer output, this much of its start and of its end is kept.
KEPT_BYTES = 8_000
# What the program has left running may hold its output open for ever.
LINGER_SECONDS = 1.0
NEGATIVE_NUMBER = re.compile(r"-[0-9][0-9.,]*")
BATCH_FILES = (".bat", ".cmd")
BATCH_SYNTAX = re.compile(r'[&|<>^%!"\r\n]')


def as_argument(command: Sequence[str], text: str) -> str:
    """Gives a value as one argument of a command, or refuses it if it would not stay one."""
    if "\0" in text:
        raise DataError(f"{text!r} holds a NUL character, which no argument of a command can.")
    if command[0].lower().endswith(BATCH_FILES) and BATCH_SYNTAX.search(text):
        raise DataError(f"Windows would take part of {text!r} for a command, since {command[0]} is a batch file.")
    return text


def as_no_option(argument: str, earlier: Sequence[str]) -> str:
    """Gives an argument that starts with a value so that no program takes it for an option, or else refuses it."""
    if not argument.startswith("-"):
        return argument
    if os.path.lexists(working_folder() / argument):
        return f"./{argument}"
    if "--" in earlier or NEGATIVE_NUMBER.fullmatch(argument):
        return argument
    raise DataError(
        f"The command would take {argument!r} for an option. In the command, put the argument -- before it, "
        "or join it to its option, as in --name=VALUE. For a file, give its path."
    )


def run_program(command: Sequence[str], seconds: float | None = None) -> tuple[int, str]:
    """Runs a program, and gives its exit status and output.

    It raises OSError if the program cannot start, and TimeoutExpired after ending it. With no time limit of its own
    the program stays in the caller's process group, and so ends with a worker that is killed.
    """
    process = subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=working_folder(),
        env=_environment(),
        start_new_session=seconds is not None,
    )
    output = _Output()
    reader = threading.Thread(target=output.drain, args=(process.stdout,), daemon=True)
    reader.start()
    try:
        code = process.wait(seconds)
    except subprocess.TimeoutExpired:
        kill_family(process.pid)
        process.wait()
        raise
    reader.join(LINGER_SECONDS)
    return code, str(output)


def _environment() -> dict[str, str]:
    passwords = {
        name.upper()
        for model in (Connection, Location)
        for name in model.objects.values_list("password_env", flat=True)
    }
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.upper() not in passwords and not OWN_VARIABLES.fullmatch(name.upper())
    }
    # Our packages have everyday names, and must not stand in for those of the user's script.
    paths = [path for path in kept.pop("PYTHONPATH", "").split(os.pathsep) if path not in ("", str(CHECKOUT))]
    return kept | ({"PYTHONPATH": os.pathsep.join(paths)} if paths else {})


class _Output:
    def __init__(self) -> None:
        self.kept = b""
        self.dropped = 0

    def drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while block := pipe.read(65_536):
                both = self.kept + block
                excess = max(len(both) - 2 * KEPT_BYTES, 0)
                self.kept = both[:KEPT_BYTES] + both[KEPT_BYTES + excess :]
                self.dropped += excess

    def __str__(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self.kept[:KEPT_BYTES] + gap + self.kept[KEPT_BYTES:]).decode(errors="replace").strip()
