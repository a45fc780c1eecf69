"""A rehearsal as a job, for pages and the API."""

from pathlib import Path

from exports.common.errors import AutomatorError
from processes.definitions.unsaved import Unsaved
from processes.extract.contract import Source
from processes.pipeline.inquiries import QUESTION, SAMPLE, Progress, answer, stored
from processes.pipeline.rehearsal.rehearsing import rehearse
from processes.pipeline.rehearsal.report import Question, Rehearsal
from processes.queue.attachments import read_attached
from processes.queue.attempt import Attempt


def run_rehearsal(attempt: Attempt) -> None:
    question = stored(attempt.job, QUESTION, Question)
    if question is None:
        raise AutomatorError("The definitions to rehearse are gone. Cancel this job, and try them again.")

    def work(folder: Path, progress: Progress) -> Rehearsal:
        sample = Source(folder / "sample", question.sample) if question.sample else None
        if sample:
            with sample.path.open("wb") as file:
                file.writelines(read_attached(attempt.job, SAMPLE))
        return rehearse([Unsaved.from_data(each) for each in question.changes], question.last, folder, progress, sample)

    answer(attempt, work)
    attempt.defer(attempt.job.attachments.filter(name=SAMPLE).only("pk").delete)
