"""Threads for work that may hang on a share or a server that is away."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from django.db import DatabaseError, InterfaceError, connection

T = TypeVar("T")


class Threads:
    """A pool of threads. Unlike the standard pool's, they do not keep the process from ending."""

    def __init__(self, most: int) -> None:
        self.room = threading.Semaphore(most)
        self.idle = threading.Semaphore(0)
        self.tasks: queue.SimpleQueue[tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]] = queue.SimpleQueue()

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        self.tasks.put((future, function, arguments))
        if not self.idle.acquire(blocking=False) and self.room.acquire(blocking=False):
            threading.Thread(target=self._serve, daemon=True).start()
        return future

    def _serve(self) -> None:
        while True:
            future, function, arguments = self.tasks.get()
            try:
                result = function(*arguments)
            except Exception as error:
                if isinstance(error, DatabaseError | InterfaceError):
                    connection.close()
                self.idle.release()
                future.set_exception(error)
            else:
                self.idle.release()
                future.set_result(result)
