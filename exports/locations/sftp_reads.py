"""Pipelined SFTP reads. paramiko's own race with a helper thread, and then ask for the same bytes twice."""

from collections import deque
from typing import IO

from paramiko import Message, SFTPClient
from paramiko.sftp import CMD_DATA, CMD_READ, int64

# This much is asked for at once, so that a distant server is not waited for after every chunk.
WINDOW = 4 * 1024 * 1024
CHUNK = 32_768


class _Answers(dict[int, tuple[int, Message]]):
    """Collects the server's answers by the number of their request, since they may come in any order."""

    def _async_response(self, kind: int, message: Message, number: int) -> None:
        self[number] = (kind, message)


def read_into(copy: IO[bytes], client: SFTPClient, handle: bytes, size: int) -> int:
    """Copies an open remote file, and gives the bytes copied: fewer than `size` if the file ends before."""
    answers, asked = _Answers(), deque[tuple[int, int, int]]()
    position = copied = 0

    def ask(start: int, length: int) -> None:
        asked.append((client._async_request(answers, CMD_READ, handle, int64(start), length), start, length))

    while asked or position < size:
        while position < size and len(asked) < WINDOW // CHUNK:
            ask(position, min(CHUNK, size - position))
            position += CHUNK
        number, start, length = asked.popleft()
        while number not in answers:
            client._read_response()
        kind, message = answers.pop(number)
        try:
            data = message.get_string() if kind == CMD_DATA else client._convert_status(message)
        except EOFError:
            break
        if not data:
            break
        copy.seek(start)
        copied += copy.write(data)
        if len(data) < length:
            ask(start + len(data), length - len(data))
    return copied
