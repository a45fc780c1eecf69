"""The pages on which people watch and steer the work: runs, jobs, loads, lookups and handlers."""

from django.contrib import admin

from processes.admin.operations import answers, buttons, downloads, jobs, loads, lookups, rejects, repairs, runs, traces
from processes.admin.operations.pages import PagesAdmin
from processes.models import Job, Load, Lookup, Run


@admin.register(Run)
class RunAdmin(PagesAdmin):
    pages = [
        ("", runs.run_list, "changelist"),
        ("control/", buttons.control_runs, "control"),
        ("<int:pk>/change/", runs.run_page, "change"),
        ("<int:pk>/", runs.run_page, "page"),
    ]


@admin.register(Job)
class JobAdmin(PagesAdmin):
    pages = [
        ("", jobs.job_list, "changelist"),
        ("control/", buttons.control_jobs, "control"),
        ("<int:pk>/change/", jobs.job_page, "change"),
        ("<int:pk>/", jobs.job_page, "page"),
        ("<int:pk>/replace/", answers.replace_page, "replace"),
        ("<int:pk>/rejects/", rejects.rejects_page, "rejects"),
        ("<int:pk>/attachment/", downloads.attachment, "attachment"),
        ("<int:pk>/output/<int:number>/", downloads.output, "output"),
    ]


@admin.register(Load)
class LoadAdmin(PagesAdmin):
    pages = [
        ("", loads.load_list, "changelist"),
        ("<int:pk>/change/", loads.load_page, "change"),
        ("<int:pk>/", loads.load_page, "page"),
        ("traces/", traces.start, "traces"),
        ("traces/<int:pk>/", traces.trace_page, "trace"),
        ("<int:pk>/input/", downloads.load_input, "input"),
        ("<int:pk>/undo/", loads.undo_page, "undo"),
        ("<int:pk>/dismiss/", loads.dismiss, "dismiss"),
        ("<int:pk>/rejects/", repairs.download, "rejects"),
        ("<int:pk>/mend/", repairs.mend, "mend"),
        ("<int:pk>/upload/", repairs.upload, "upload"),
        ("<int:pk>/repair/", repairs.deliver, "repair"),
    ]


@admin.register(Lookup)
class LookupAdmin(PagesAdmin):
    pages = [("", lookups.lookup_list, "changelist"), ("delete/", lookups.delete, "remove")]
