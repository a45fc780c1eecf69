"""Knows the files that a project has appended by their content, so that none is appended again."""

from pathlib import Path

from exports.common.groups import in_groups
from processes.inputs.file_starts import hashes_at, head_lengths
from processes.models import HeldFor, Item, Receipt
from processes.models.states import UNFINISHED_JOBS
from processes.pipeline.context import ProjectContext
from processes.queue.outcomes import HeldError
from processes.support.locks import job_lock


class Repeats:
    def __init__(self, context: ProjectContext) -> None:
        self.context = context
        self.is_on = not context.run.force and context.input.check_processed
        self.others = Receipt.objects.filter(project_key=context.project_key).exclude(job=context.job)
        self.heads: dict[int, str] = {}

    def hash(self, item: Item, path: Path) -> None:
        heads = head_lengths(item.size)
        hashes = hashes_at(path, [*heads, item.size])
        item.sha256 = hashes[item.size]
        self.heads[item.pk] = hashes[heads[-1]] if heads else item.sha256
        if self.is_on and self.context.project.appends and HeldFor.REPEAT not in self.context.job.released:
            self._refuse_continuation(item, path, [hashes[length] for length in heads])

    def reserve(self, items: list[Item]) -> dict[int, Receipt]:
        """Makes a receipt for each new content, and gives the earlier receipt of each repeat, by item."""
        context = self.context
        earlier = self.others if context.project.appends else self.others.filter(job__state__in=UNFINISHED_JOBS)
        # In one transaction, since parallel jobs may have the same content under two names.
        with job_lock(context.job), context.attempt.fenced():
            Receipt.objects.filter(job=context.job, project_key=context.project_key).delete()
            known: dict[str, Receipt] = {}
            for group in in_groups(items if self.is_on else ()):
                known |= {each.sha256: each for each in earlier.filter(sha256__in=[item.sha256 for item in group])}
            repeats, new = {}, []
            for item in items:
                if item.sha256 in known:
                    repeats[item.pk] = known[item.sha256]
                    continue
                new.append(self._receipt(item))
                if self.is_on and context.project.appends:
                    known[item.sha256] = new[-1]
            Receipt.objects.bulk_create(new, batch_size=500)
        return repeats

    def _receipt(self, item: Item) -> Receipt:
        context = self.context
        return Receipt(
            process_id=context.run.process_id,
            project_key=context.project_key,
            sha256=item.sha256,
            size=item.size,
            head=self.heads[item.pk],
            path=item.path,
            run_number=context.run.pk,
            job=context.job,
        )

    def _refuse_continuation(self, item: Item, path: Path, heads: list[str]) -> None:
        candidates = self.others.filter(head__in=heads, size__lt=item.size)
        starts = hashes_at(path, candidates.values_list("size", flat=True).distinct())
        for group in in_groups(starts.values()):
            earlier = self.others.filter(sha256__in=group).order_by("-size").first()
            if earlier and not self.others.filter(sha256=item.sha256).exists():
                self.context.attempt.set(item_at_fault=item.path)
                raise HeldError(
                    HeldFor.REPEAT,
                    f"{item.path} begins with all the bytes of {earlier.path}, which run {earlier.run_number} "
                    "appended, so appending it would double those rows. Take them out of the file or of the "
                    "destination, then restart or release this job.",
                )
