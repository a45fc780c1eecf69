"""What hangs or spins in a real server holds up nothing else."""

import socket
import textwrap
import time

import pytest

from processes.models import Job, Node, Run
from processes.operations.controls import cancel_run
from processes.support.subprocesses import CHECKOUT
from tests.end_to_end.test_server import health
from tests.support.server import is_running, wait_for, wait_until

MANY = 12


def sleepers(server):
    return server.family("3601")


def test_commands_and_servers_that_hang_hold_up_no_other_run_and_no_command_outlives_its_use(live):
    live.write("inbox/a.csv", "id\n1\n")
    with socket.create_server(("127.0.0.1", 0), backlog=4 * MANY) as silent:
        root = f"sftp://me@127.0.0.1:{silent.getsockname()[1]}/in"
        live.apply(f"locations: [{{name: silent, root: '{root}', password: x, host_key: 'SHA256:{'A' * 43}'}}]")
        for number in range(MANY):
            live.define(f"command{number}", prerequisites="[{command: [sleep, '3601']}]")
            live.define(f"server{number}", input="{path: '*.csv', location: silent}")
        live.define()
        server = live.serve()
        runs = [live.start(f"{kind}{number}") for kind in ("command", "server") for number in range(MANY)]

        wait_until(live.start(), "succeeded")

        assert [run.progress for run in Run.objects.filter(state="waiting")] == [{}] * len(runs)
    commands = sleepers(server)
    assert (len(commands), health(server)[0]) == (MANY, 200)
    for run in runs[1:MANY]:
        cancel_run(run)
    wait_for(lambda: sum(map(is_running, commands)) == 1, "Cancel to end the commands")

    server.family("scheduler")[0].kill()
    wait_for(lambda: not any(map(is_running, commands)), "the last command to go with its scheduler")
    (again,) = wait_for(lambda: sleepers(server))
    assert (server.stop(), is_running(again), Run.objects.get(pk=runs[0].pk).progress) == (0, False, {})


def test_a_scheduler_that_fails_or_spins_is_unhealthy_and_one_that_spins_is_started_again(live, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        textwrap.dedent(f"""
            import pathlib, re, sys
            if "scheduler" in sys.orig_argv:
                import django
                django.setup()
                from automator.management.commands import scheduler as command
                from processes.nodes import scheduler

                def fire_schedules(order=pathlib.Path({str(live.files / "order")!r})):
                    if order.exists():
                        exec(order.read_text())

                scheduler.fire_schedules, command.LEAST_STUCK_SECONDS = fire_schedules, 0
        """)
    )
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{CHECKOUT}")
    server = live.serve(lease="1s")

    def is_healthy(wanted):
        return wait_for(lambda: health(server)[1]["scheduler"] == wanted, f"the scheduler's health to be {wanted}")

    live.write("order", "1 / 0")
    wait_for(Node.objects.filter(is_stalled=True).exists)
    assert is_healthy(False)
    (live.files / "order").unlink()
    assert is_healthy(True)

    # This one spins in Python. The next spins in its first round, in native code that lets no other thread move.
    native = "order.unlink(); re.match('(a+)+$', 'a' * 99 + '!')"
    live.write("order", f"order.write_text({native!r})\nwhile True: pass")
    assert is_healthy(False)
    wait_for(lambda: server.output.count("The scheduler ended with") >= 2, "two ends")
    assert is_healthy(True)
    assert "Timeout (" in server.output


@pytest.mark.slow
@pytest.mark.parametrize("parallel", [False, True])
def test_a_backlog_of_100_000_files_holds_up_no_other_process_in_flat_memory(live, parallel):
    live.define(process=f"{{monitoring: true, allow_parallel_jobs: {parallel}, size_check: {{times: 2, every: 1s}}}}")
    live.define("other", process="monitoring: true", input="other/*.csv")
    (live.files / "coming").mkdir()
    for number in range(100_000):
        (live.files / f"coming/{number:06}.csv").write_text(f"id\n{number}\n")
    server = live.serve(workers=2)
    nodes, (scheduler,) = set(Node.objects.values_list("pk", flat=True)), server.family("scheduler")
    live.write("other/first.csv", "id\n0\n")
    wait_for(Job.objects.filter(state="succeeded").exists)
    idle, peak, waits = scheduler.memory_info().rss, 0, []

    (live.files / "coming").rename(live.files / "inbox")
    while Run.objects.filter(process__name="orders").count() < 2:
        name, began = f"other/{len(waits)}.csv", time.monotonic()
        live.write(name, f"id\n{len(waits) + 1}\n")
        wait_for(Job.objects.filter(name=f"main: {name}", started_at__isnull=False).exists, seconds=120)
        waits.append(time.monotonic() - began)
        peak = max(peak, scheduler.memory_info().rss)

    print(
        f"Longest of {len(waits)} waits: {max(waits):.1f} s. Scheduler: {idle >> 20} MB idle, {peak >> 20} MB at most."
    )
    first = Run.objects.filter(process__name="orders").earliest("id")
    assert (first.state, first.items.count(), first.items.last().path) == ("succeeded", 1000, "inbox/000999.csv")
    assert set(Node.objects.values_list("pk", flat=True)) == nodes
    assert (max(waits) < 3, peak - idle < 50 << 20) == (True, True)


@pytest.mark.slow
def test_a_manual_run_over_100_000_files_and_its_cancel_hold_up_no_other_process(live):
    live.define(process="{allow_parallel_jobs: true, size_check: {times: 2, every: 1s}}")
    live.define("other", process="monitoring: true", input="other/*.csv")
    (live.files / "inbox").mkdir()
    for number in range(100_000):
        (live.files / f"inbox/{number:06}.csv").write_text(f"id\n{number}\n")
    server = live.serve(workers=2)
    nodes, (scheduler,) = set(Node.objects.values_list("pk", flat=True)), server.family("scheduler")
    live.write("other/first.csv", "id\n0\n")
    wait_for(Job.objects.filter(state="succeeded").exists)
    idle, peak, waits = scheduler.memory_info().rss, 0, []

    run = live.start()
    while run.jobs.filter(state="succeeded").count() < 20:
        name, began = f"other/{len(waits)}.csv", time.monotonic()
        live.write(name, f"id\n{len(waits) + 1}\n")
        wait_for(Job.objects.filter(name=f"main: {name}", started_at__isnull=False).exists, seconds=120)
        waits.append(time.monotonic() - began)
        peak = max(peak, scheduler.memory_info().rss)
    began = time.monotonic()
    cancel_run(run)
    waits.append(time.monotonic() - began)
    wait_until(run, "cancelled")

    print(f"Longest wait: {max(waits):.1f} s. Scheduler: {idle >> 20} MB idle, {peak >> 20} MB at most.")
    assert (run.items.count(), run.jobs.count()) == (100_000, 1000)
    assert set(Node.objects.values_list("pk", flat=True)) == nodes
    assert (max(waits) < 3, peak - idle < 100 << 20) == (True, True)
