"""Makes loads of what a home has delivered so far, so that it stays delivered.

Their inputs were not kept and their rows have no hashes, so they are known by their bytes alone and cannot be undone.
"""

import hashlib
import json
from datetime import date, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Max, Q
from django.utils import timezone

from exports.common.groups import in_groups
from exports.locations import clean_path

NAMES = ("Arrival", "FileVersion", "Item", "Job", "Load", "Output", "Receipt", "Run", "Share", "Snapshot")


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


class Conversion:
    def __init__(self, apps: Apps) -> None:
        self.model = {name: apps.get_model("processes", name) for name in NAMES}
        self.rows = {name: model._default_manager for name, model in self.model.items()}
        self.deliveries = apps.get_model("exports", "Delivery")._default_manager.filter(moment="export")
        self.runs = {
            number: (as_of, as_of.astimezone(ZoneInfo(zone)).date())
            for number, as_of, zone in self.rows["Run"].values_list("pk", "as_of", "timezone").iterator()
        }
        self.snapshot = cache(lambda number: self.rows["Snapshot"].get(pk=number))
        self.by_content: dict[tuple[str, str], int] = {}
        # By each job that has accepted its files and not delivered them all.
        self.partial: dict[int, dict[str, int]] = {}

    def convert(self) -> None:
        self.convert_receipts()
        self.convert_versions()
        for job, loads in self.partial.items():
            self.tie_job(self.rows["Job"].get(pk=job), loads)
        newest = self.deliveries.filter(state="done").order_by().values("target", "label").annotate(last=Max("pk"))
        for numbers in in_groups(newest.values_list("last", flat=True)):
            for delivery in self.deliveries.filter(pk__in=numbers, output=None).exclude(target=""):
                self.add_output(delivery)

    def new_load(self, row: Any, when: datetime, day: date, **fields: object) -> Any:
        return self.model["Load"](
            process_id=row.process_id,
            project_key=row.project_key,
            project=row.project_key.split("/")[1],
            file=row.path,
            origin=digest_of(row.path),
            sha256=row.sha256,
            date=day,
            created_at=when,
            **{"state": "delivered", "delivered_at": when} | fields,
        )

    def convert_receipts(self) -> None:
        for receipts in in_groups(self.rows["Receipt"].select_related("job").order_by("pk").iterator(), 30):
            loads = []
            for receipt in receipts:
                job, fields = receipt.job, {}
                if job and job.state != "succeeded" and self.key_of(job) == receipt.project_key:
                    own = json.loads(job.checkpoint).get("projects", {}).get(job.project, {})
                    if not own.get("is_accepted"):
                        continue
                    fields = {} if own.get("is_delivered") else {"state": "partial", "delivered_at": None}
                when, day = self.runs.get(receipt.run_number) or self.pruned_time(receipt)
                facts = {"size": receipt.size, "head": receipt.head, "run_number": receipt.run_number, "job": job}
                loads.append(self.new_load(receipt, when, day, has_rows=True, sequence=receipt.pk, **facts, **fields))
            for load in self.rows["Load"].bulk_create(loads):
                self.by_content[load.project_key, load.sha256] = load.pk
                if load.state == "partial":
                    self.partial.setdefault(load.job_id, {})[load.sha256] = load.pk

    def pruned_time(self, receipt: Any) -> tuple[datetime, date]:
        """Its run is gone, so it is at least as old as the oldest that is left."""
        when = self.runs[min(self.runs)][0] if self.runs else timezone.now()
        return when, timezone.localdate(when)

    def convert_versions(self) -> None:
        delivered = self.rows["FileVersion"].exclude(Q(sha256="") | Q(delivered_at=None)).order_by("pk")
        for versions in in_groups(delivered.iterator(), 30):
            unknown = {(each.project_key, each.sha256): each for each in versions}
            loads = [
                self.new_load(each, each.delivered_at, timezone.localdate(each.delivered_at), run_number=0)
                for key, each in unknown.items()
                if key not in self.by_content
            ]
            self.by_content |= {
                (load.project_key, load.sha256): load.pk for load in self.rows["Load"].bulk_create(loads)
            }
            self.add_arrivals([(each.project_key, each.likeness, each.sha256) for each in versions])

    def add_arrivals(self, versions: list[tuple[str, str, str]]) -> None:
        arrivals = [
            self.model["Arrival"](
                project_key=key, digest=digest_of(f"{likeness} {sha256}"), load_id=self.by_content[key, sha256]
            )
            for key, likeness, sha256 in versions
        ]
        self.rows["Arrival"].bulk_create(arrivals, 200, ignore_conflicts=True)

    def tie_job(self, job: Any, loads: dict[str, int]) -> None:
        """Lets a half-delivered job, or a later one that takes its files over, see how far it got."""
        for item in self.rows["Item"].filter(job=job, project=job.project, passed_over=""):
            if item.sha256 in loads:
                self.rows["Item"].filter(pk=item.pk).update(load=loads[item.sha256])
                likeness = digest_of(f"{item.path}\n{item.size}:{item.modified_ns}")
                self.add_arrivals([(self.key_of(job), likeness, item.sha256)])
        checkpoint = json.loads(job.checkpoint)
        checkpoint["projects"][job.project]["loads"] = list(loads.values())
        self.rows["Job"].filter(pk=job.pk).update(checkpoint=json.dumps(checkpoint))
        for delivery in self.deliveries.filter(job_number=job.pk, project=job.project).exclude(state="pending"):
            if self.add_output(delivery):
                shares = [self.model["Share"](load_id=load, output_id=delivery.pk) for load in loads.values()]
                self.rows["Share"].bulk_create(shares, 400)

    def add_output(self, delivery: Any) -> bool:
        job = self.rows["Job"].filter(pk=delivery.job_number, run__isnull=False).select_related("run").first()
        if job is None:
            return False
        snapshot = self.snapshot(job.snapshot_id)
        projects = (
            each for each in snapshot.definitions["processes"][0]["projects"] if each["name"] == delivery.project
        )
        export = next(
            (each for project in projects for each in project.get("exports", ()) if each["name"] == delivery.name), None
        )
        if export is None:
            return False
        if "connection" in export:
            destination = f"table {snapshot.identities['connections'][export['connection']]} {export['table']}"
        else:
            location = snapshot.identities["locations"][export.get("location", "default")]
            destination = f"file {location} {clean_path(export['path'])} {export.get('table', '')}"
        self.rows["Output"].create(
            delivery=delivery,
            process_id=job.run.process_id,
            snapshot=snapshot,
            project=delivery.project,
            export=delivery.name,
            destination=digest_of(destination.casefold()),
            target=digest_of(delivery.target + (delivery.label.removeprefix(delivery.path) if delivery.path else "")),
            mode=export.get("if_exists", "overwrite"),
            date=self.runs[job.run_id][1],
            run_number=job.run_id,
            written_at=delivery.finished_at or job.created_at,
            displaced="{}",
        )
        return True

    def key_of(self, job: Any) -> str:
        return self.snapshot(job.snapshot_id).identities["projects"][job.project]


def convert(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    Conversion(apps).convert()


class Migration(migrations.Migration):
    dependencies = [("processes", "0005_loads")]

    operations = [migrations.RunPython(convert)]
