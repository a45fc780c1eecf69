import threading

from processes.support import threads
from processes.support.threads import Threads


def test_tasks_that_hang_hold_up_no_other_and_their_threads_go_afterwards(monkeypatch):
    monkeypatch.setattr(threads, "HANGS_AFTER_SECONDS", 0.02)
    pool, gate = Threads(2), threading.Event()

    def hang():
        gate.wait()
        return threading.current_thread()

    hanging = [pool.submit(hang) for _ in range(9)]
    assert pool.submit(abs, -3).result(30) == 3

    gate.set()
    used = {future.result(30) for future in hanging}
    for thread in used:
        thread.join(0.2)
    assert (len(used), sum(thread.is_alive() for thread in used) <= 2) == (9, True)


def test_until_then_no_more_start_than_there_is_room_for(monkeypatch):
    monkeypatch.setattr(threads, "HANGS_AFTER_SECONDS", 3600)
    pool, gate = Threads(2), threading.Event()
    tasks = [pool.submit(lambda: gate.wait() and threading.current_thread()) for _ in range(9)]
    assert pool.room == 0
    gate.set()
    assert len({task.result(30) for task in tasks}) <= 2
