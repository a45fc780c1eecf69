from django.conf import settings

from processes.support import wakeups


def test_a_stray_file_among_the_listeners_silences_no_ring(transactional_db):
    stray = settings.HOME / "listeners/.DS_Store"
    stray.parent.mkdir(exist_ok=True)
    stray.touch()
    with wakeups.Listener(wakeups.JOBS) as listener:
        wakeups.wake(wakeups.JOBS)
        assert listener.wait(5)
