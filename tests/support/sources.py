"""Projects that read from a database."""

from processes.definitions.files import apply_data
from processes.lifecycle.interruptions import interrupt
from processes.models import Job


def connect(**databases):
    for name, database in databases.items():
        apply_data({"connections": [{"name": name, "odbc": database.odbc, "password": database.password or None}]})


def fill(database, *rows, columns="id BIGINT, name VARCHAR(50)"):
    database.execute(f"CREATE TABLE source ({columns})")
    add(database, *rows)


def add(database, *rows):
    if rows:
        values = (", ".join("NULL" if value is None else repr(value) for value in row) for row in rows)
        database.execute(f"INSERT INTO source VALUES {', '.join(f'({row})' for row in values)}")


def query_input(keys="", query="SELECT * FROM source ORDER BY id"):
    return f'{{connection: db, query: "{query}", {keys}}}'


def table_export(table="copy", mode="append", keys="", connection="db"):
    return f"{{name: {table}, connection: {connection}, table: {table}, if_exists: {mode}, {keys}}}"


def rows_of(database, table="copy"):
    return [tuple(row) for row in database.query(f"SELECT * FROM {table} ORDER BY 1, 2")]


def job_of(run):
    return Job.objects.filter(run=run, parent=None).earliest("id")


class Crash(BaseException):
    """Ends a job's work in this process as a kill would: nothing more is written."""


def crash_in(site, monkeypatch, owner, method, *, suspends, when=lambda *arguments: True):
    """Works until `method` is called. The job is then rescued, and either queued again or out of attempts."""
    original = getattr(owner, method)

    def crash(*arguments, **options):
        if when(*arguments):
            raise Crash
        return original(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, crash)
        try:
            site.settle()
        except Crash:
            pass
        else:
            raise AssertionError(f"{method} was never called.")
    job = Job.objects.get(state="running")
    if suspends:
        Job.objects.filter(pk=job.pk).update(max_attempts=1)
    interrupt(job, "Its worker died.")
    job.refresh_from_db()
    return job
