"""What is done before and after a project. Each action is a delivery, so one that is done is never repeated."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from processes.pipeline.actions import calls, statements, transfers
from processes.pipeline.actions.step import Step
from processes.pipeline.context import Work

if TYPE_CHECKING:
    from processes.staging import Stage


def run_actions(work: Work, moment: str, stage: "Callable[[], Stage] | None" = None) -> None:
    for action in getattr(work.project, moment):
        title = f"{moment.replace('_', ' ').capitalize()}: {action.name}"
        policy = {"retry": action.retry} if action.retry else {}
        # The job that follows a failure has no item of its own to quarantine.
        policy |= {"can_quarantine": False} if moment == "on_failure" else {}
        work.enter(title, step=f"{work.project.name} {moment} {action.name}", **policy)
        journal = work.journal(action.name, moment)
        if not journal.is_done:
            _perform(Step(work, action, journal, title, stage))


def _perform(step: Step) -> None:
    match step.action.kind:
        case "move" | "copy":
            transfers.transfer(step)
        case "delete":
            transfers.delete(step)
        case "email":
            calls.email(step)
        case "sql":
            statements.run_sql(step)
        case "command":
            calls.command(step)
        case "webhook":
            calls.webhook(step)
        case "handler":
            calls.handler(step)
