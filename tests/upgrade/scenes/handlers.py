"""Users' own handlers. Each notes its calls in a file, which shows what was done twice."""

from tests.upgrade.scene import TO_FILE, scene

HANDLERS = """
import os
from pathlib import Path

from processes.handlers import BatchJob, JobChain, JobError, SimpleJob


def note(name, line):
    path = Path(os.environ["AUTOMATOR_HOME"], "files", name)
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write(f"{line}\\n")
    return len(path.read_text().splitlines())


class Note(SimpleJob):
    key = "upgrade.note"

    def fingerprint(self):
        return self.data["file"]

    def map(self):
        if note(self.data["file"], f"called {self.data.get('token', '')}".strip()) <= self.data.get("failures", 0):
            raise JobError("Not yet.")
        return {"answer": 42}


class Sum(JobChain):
    key = "upgrade.sum"

    def split(self):
        numbers = self.data["numbers"]
        halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        return [self.data | {"numbers": half} for half in halves] if len(numbers) > 1 else None

    def map(self):
        note(self.data["file"], self.data["numbers"][0])
        return self.data["numbers"][0]

    def reduce(self, results):
        return sum(results)

    def finalize(self, result):
        return {"total": result}


class Count(BatchJob):
    key = "upgrade.count"
    batch_size = 150

    def items(self):
        return range(400)

    def process(self, item):
        note(self.data["file"], item)
"""


@scene
def half_a_chain(s):
    s.job = s.old.submit(handler="upgrade.sum", data={"file": f"{s.name}/calls", "numbers": [1, 2, 3, 4]})
    s.work(job=s.job, kill_at="before job", passing=4)
    s.expect({"calls": ["1"]})
    yield
    assert s.job_ends()["result"] == {"total": 10}
    assert sorted(s.contents()["calls"]) == ["1", "2", "3", "4"]


@scene
def half_a_batch_job(s):
    s.job = s.old.submit(handler="upgrade.count", data={"file": f"{s.name}/calls"})
    s.work(job=s.job, kill_at="after progress 100", passing=1)
    assert len(s.contents()["calls"]) == 250
    yield
    assert s.job_ends()["result"] == {"batches": 3, "items": 400}
    s.expect({"calls": [str(number) for number in range(400)]})


@scene
def a_handler_action_between_its_own_retries(s):
    action = "{handler: upgrade.note, data: {file: HERE/calls, failures: 2}, retry: {limit: 2, delay: 100ms}}"
    s.define(f"{{exports: [{TO_FILE}], after: [{action}]}}")
    s.write("in/a.csv", "id", "1")
    s.run_old()
    s.expect({"out/all.csv": ["id", "1"], "calls": ["called"]})
    yield
    report = s.finishes_with({"out/all.csv": ["id", "1"], "calls": ["called"] * 3})
    assert len(s.today.list("jobs", parent=report["jobs"][0]["id"])) == 1


@scene
def a_project_whose_handler_has_answered(s):
    s.define("""
        handler: upgrade.note
        data: {file: HERE/calls}
        after: [{command: [sh, -c, 'echo $0 >> HERE/answers', '${job.result.answer}']}]
    """)
    s.run_old(kill_at="before record prepared")
    yield
    assert s.job_ends()["result"] == {"answer": 42}
    s.expect({"calls": ["called"], "answers": ["42"]})
