"""The public API for custom work. docs/handlers.md describes it."""

from processes.handlers.base import Handler
from processes.handlers.batch_job import BatchJob
from processes.handlers.chains import JobChain, SimpleJob
from processes.handlers.submission import submit
from processes.inputs import lookups
from processes.queue.outcomes import JobError

__all__ = ["BatchJob", "Handler", "JobChain", "JobError", "SimpleJob", "lookups", "submit"]
