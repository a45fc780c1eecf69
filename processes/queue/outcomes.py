"""The ways, other than returning or failing, in which a job's work can stop."""

from datetime import datetime

from exports.common.errors import AutomatorError
from processes.models import HeldFor


class Wait(BaseException):
    """Makes the job wait, which frees the worker and uses no attempt. It goes on from its checkpoint."""

    def __init__(
        self, reason: str, *, until: datetime | None = None, waits_for: str = "", queue_id: int | None = None
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.until = until
        self.waits_for = waits_for
        self.queue_id = queue_id


class Stopped(BaseException):
    """A person asked for a stop, and the job has come to a progress report."""


class HeldError(AutomatorError):
    """Suspends the job for a person's decision, so no policy retries it."""

    def __init__(self, held_for: HeldFor, message: str) -> None:
        super().__init__(message)
        self.held_for = held_for


class JobError(AutomatorError):
    """A handler's failure, with details (JSON) for the job's page."""

    def __init__(self, message: str, details: object = None) -> None:
        super().__init__(message)
        self.details = details
