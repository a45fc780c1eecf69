"""Errors in the loops that serve all processes."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

from django.db import InterfaceError, OperationalError

from exports.common.errors import AutomatorError

# Our own database is away. That is an interruption, and no fault of the job.
DATABASE_AWAY = (OperationalError, InterfaceError)
MOST_REMEMBERED = 1000

logger = logging.getLogger(__name__)
_logged: set[tuple[str, str]] = set()


@dataclass
class Fault:
    message: str = ""


@contextlib.contextmanager
def isolating_errors(what: str) -> Iterator[Fault]:
    """Catches and logs an error in one process's step, so that the loop goes on to the others.

    In a transaction, give the step a savepoint. It comes up again each round, so the same error is logged once.
    """
    fault = Fault()
    try:
        yield fault
    except DATABASE_AWAY:
        raise
    except Exception as error:
        is_foreseen = isinstance(error, AutomatorError)
        fault.message = str(error) if is_foreseen else f"{type(error).__name__}: {error}"
        if (what, fault.message) not in _logged:
            if len(_logged) >= MOST_REMEMBERED:
                _logged.clear()
            _logged.add((what, fault.message))
            logger.error("%s failed: %s", what, fault.message, exc_info=not is_foreseen)
