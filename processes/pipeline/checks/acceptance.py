"""A project's checks, which must pass before anything is delivered."""

import dataclasses
import functools

from exports.locations import clean_path
from processes.matching.patterns import pattern_for
from processes.models import HeldFor
from processes.pipeline.context import Work
from processes.pipeline.sources.contract import Feed
from processes.queue.outcomes import HeldError
from processes.staging import Stage

LONGEST_CONTROL_FILE = 1024**2


def balance(work: Work, feed: Feed, stage: Stage) -> None:
    if not work.project.checks:
        return
    from processes.transform.checks import run_checks

    results = run_checks(
        stage,
        work.project.checks,
        work.expressions,
        functools.partial(_control_file, work, feed),
        work.attempt.progress,
    )
    results = [dataclasses.replace(each, message=_with_real_name(work, feed, each.message)) for each in results]
    others = [check for check in work.job.checks if check["project"] != work.project.name]
    work.attempt.set(checks=others + [dataclasses.asdict(each) | {"project": work.project.name} for each in results])
    failed = [result.message for result in results if not result.passed]
    if failed and HeldFor.CHECK not in work.job.released:
        at_fault = [file.name for file in stage.files if file.name in failed[0]]
        work.attempt.set(item_at_fault=feed.item_of(max(at_fault, key=len)) if at_fault else "")
        raise HeldError(HeldFor.CHECK, f"A check failed, so nothing was delivered. {' '.join(failed[:10])}")
    work.log("The failed checks were released." if failed else f"Checks passed: {len(results)}.")


def _with_real_name(work: Work, feed: Feed, message: str) -> str:
    """A check knows a control file only by its setting. People need the name that was looked for."""
    for path in (check.equals.file for check in work.project.checks if check.equals and check.equals.file):
        if path in message:
            input_name = message.partition(": ")[0]
            message = message.replace(path, work.macros(feed.item_of(input_name) or input_name).in_path(path))
    return message


def _control_file(work: Work, feed: Feed, path: str, input_name: str) -> str | None:
    store = work.store(feed.source.location)
    macros = work.macros(feed.item_of(input_name) or input_name)
    exact = store.stat(clean_path(macros.in_path(path)))
    files = [exact] if exact else pattern_for(path, "glob", macros).find(store)
    if len(files) != 1:
        return None
    with store.fetch(files[0].path, work.scratch) as local, local.open("rb") as file:
        return file.read(LONGEST_CONTROL_FILE).decode("utf-8-sig", errors="replace")
