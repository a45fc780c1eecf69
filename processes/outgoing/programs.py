"""Runs a user's program: with no shell, in the default location's folder, and without Automator's secrets."""

import contextlib
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterable, Sequence
from typing import IO

from exports.common.errors import DataError
from exports.common.posix import kill_family
from exports.common.windows import ON_WINDOWS
from exports.models import Connection, Location, Secret
from processes.definitions.defaults import working_folder
from processes.support.subprocesses import CHECKOUT
from processes.support.threads import release_database

OWN_VARIABLES = re.compile(r"AUTOMATOR_.*(PASSWORD|SECRET|TOKEN|KEY).*|DATABASE_URL|DJANGO_SETTINGS_MODULE")
# Of a longer output, this much of its start and of its end is kept.
KEPT_BYTES = 8_000
# What the program has left running may hold its output open for ever.
LINGER_SECONDS = 1.0
WATCH_SECONDS = 0.25
NEGATIVE_NUMBER = re.compile(r"-[0-9][0-9.,]*")
BATCH_FILES = (".bat", ".cmd")
BATCH_SYNTAX = re.compile(r'[&|<>^%!"\r\n]')


def as_argument(command: Sequence[str], text: str) -> str:
    """Gives a value as one argument of a command, or refuses it if it would not stay one."""
    if "\0" in text:
        raise DataError(f"{text!r} holds a NUL character, which no argument of a command can.")
    if command[0].lower().rstrip(". ").endswith(BATCH_FILES) and BATCH_SYNTAX.search(text):
        raise DataError(f"Windows would take part of {text!r} for a command, since {command[0]} is a batch file.")
    return text


def as_no_option(argument: str, earlier: Sequence[str], paths: Iterable[str] = ()) -> str:
    """Gives an argument that starts with a value so that no program takes it for an option, or else refuses it.

    `paths` are relative ones, which mean the same with `./` in front, whatever folder they are looked for in.
    """
    if not argument.startswith("-"):
        return argument
    if os.path.lexists(working_folder() / argument):
        return f"./{argument}"
    if "--" in earlier or NEGATIVE_NUMBER.fullmatch(argument):
        return argument
    if any(map(argument.startswith, paths)):
        return f"./{argument}"
    raise DataError(
        f"The command would take {argument!r} for an option. In the command, put the argument -- before it, "
        "or join it to its option, as in --name=VALUE. For a file, give its path."
    )


def run_program(
    command: Sequence[str], seconds: float | None = None, abandoned: threading.Event | None = None
) -> tuple[int, str]:
    """Runs a program, and gives its exit status and output.

    It raises OSError if the program cannot start. With a time limit, it ends the program at that limit or once
    `abandoned` is set, and raises TimeoutExpired. With none, the program stays in the caller's process group.
    """
    folder, environment = working_folder(), _environment()
    release_database()
    if abandoned and abandoned.is_set():
        raise subprocess.TimeoutExpired(command, 0)
    process = subprocess.Popen(
        # Windows would look for a relative path in our own folder, and not in `cwd`.
        [str(folder / command[0]) if ON_WINDOWS and re.search(r"[/\\]", command[0]) else command[0], *command[1:]],
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=environment,
        process_group=None if seconds is None or ON_WINDOWS else 0,
    )
    output = _Output()
    reader = threading.Thread(target=output.drain, args=(process.stdout,), daemon=True)
    reader.start()
    code = process.wait() if seconds is None else _wait_or_end(process, seconds, abandoned)
    reader.join(LINGER_SECONDS)
    return code, str(output)


def _wait_or_end(process: subprocess.Popen[bytes], seconds: float, abandoned: threading.Event | None) -> int:
    end = time.monotonic() + seconds
    while time.monotonic() < end and not (abandoned and abandoned.is_set()):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(min(end - time.monotonic(), WATCH_SECONDS))
    kill_family(process.pid)
    process.wait()
    raise subprocess.TimeoutExpired(process.args, seconds)


def _environment() -> dict[str, str]:
    columns = {Connection: "password_env", Location: "password_env", Secret: "env"}
    passwords = {
        name.upper()
        for model, column in columns.items()
        for name in model._default_manager.values_list(column, flat=True)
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
