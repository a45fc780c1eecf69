"""A repeat is not appended: what a project has delivered is known by its content."""

from pathlib import Path

from exports.common.groups import in_groups
from processes.inputs.file_starts import hashes_at, head_lengths
from processes.models import HeldFor, Item, Receipt
from processes.models.states import UNFINISHED_JOBS
from processes.pipeline.context import Work
from processes.queue.outcomes import HeldError
from processes.support.locks import job_lock


class Repeats:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.is_on = not work.run.force and work.memory.source.check_processed
        self.others = Receipt.objects.filter(project_key=work.project_key).exclude(job=work.job)
        self.heads: dict[int, str] = {}

    def hash(self, item: Item, path: Path) -> None:
        heads = head_lengths(item.size)
        hashes = hashes_at(path, [*heads, item.size])
        item.sha256 = hashes[item.size]
        self.heads[item.pk] = hashes[heads[-1]] if heads else item.sha256
        if self.is_on and self.work.project.appends and HeldFor.REPEAT not in self.work.job.released:
            self._refuse_continuation(item, path, [hashes[length] for length in heads])

    def reserve(self, items: list[Item]) -> dict[int, Receipt]:
        """Makes a receipt for each new content, and gives the earlier receipt of each repeat, by item."""
        work = self.work
        earlier = self.others if work.project.appends else self.others.filter(job__state__in=UNFINISHED_JOBS)
        # In one transaction, since parallel jobs may have the same content under two names.
        with job_lock(work.job), work.attempt.fenced():
            Receipt.objects.filter(job=work.job, project_key=work.project_key).delete()
            known: dict[str, Receipt] = {}
            for group in in_groups(items if self.is_on else ()):
                known |= {each.sha256: each for each in earlier.filter(sha256__in=[item.sha256 for item in group])}
            repeats, new = {}, []
            for item in items:
                if item.sha256 in known:
                    repeats[item.pk] = known[item.sha256]
                    continue
                new.append(self._receipt(item))
                if self.is_on and work.project.appends:
                    known[item.sha256] = new[-1]
            Receipt.objects.bulk_create(new, batch_size=500)
        return repeats

    def _receipt(self, item: Item) -> Receipt:
        work = self.work
        return Receipt(
            process_id=work.run.process_id,
            project_key=work.project_key,
            sha256=item.sha256,
            size=item.size,
            head=self.heads[item.pk],
            path=item.path,
            run_number=work.run.pk,
            job=work.job,
        )

    def _refuse_continuation(self, item: Item, path: Path, heads: list[str]) -> None:
        candidates = self.others.filter(head__in=heads, size__lt=item.size)
        starts = hashes_at(path, candidates.values_list("size", flat=True).distinct())
        for group in in_groups(starts.values()):
            earlier = self.others.filter(sha256__in=group).order_by("-size").first()
            if earlier and not self.others.filter(sha256=item.sha256).exists():
                self.work.attempt.set(item_at_fault=item.path)
                raise HeldError(
                    HeldFor.REPEAT,
                    f"{item.path} begins with all the bytes of {earlier.path}, which run {earlier.run_number} "
                    "appended, so appending it would double those rows. Take them out of the file or of the "
                    "destination, then restart or release this job.",
                )
