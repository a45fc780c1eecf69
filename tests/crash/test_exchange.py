"""A real worker is killed at each step of passing an encrypted file on, and of undoing that."""

import itertools

import pytest

from processes.models import Load
from tests.crash.test_taking_back import finish, serve, undo_last
from tests.support.gnupg import define_keys, gpg  # noqa: F401
from tests.support.server import wait_for


@pytest.mark.slow
def test_a_kill_at_any_step_passes_a_file_on_once_and_leaves_no_plain_text(live, gpg):  # noqa: F811
    define_keys(live, gpg)
    export = {"path": "out/&[input.plain_name].pgp", "encrypt": {"to": "bank", "sign_with": "ours"}}
    serve(live, [export], input="{path: inbox/*, decrypt: {key: ours, signed_by: bank}}", layout="none")

    def start():
        run = live.start()
        return wait_for(lambda: run.jobs.first())

    for step in itertools.count():
        content, name = f"Payment {step}".encode(), f"{step}.xml.pgp"
        file = live.write(f"inbox/{name}", gpg.encrypt(content))
        was_killed = finish(live, start, step)
        assert (live.names("out"), gpg.decrypt((live.files / "out" / name).read_bytes())) == ([name], content)
        file.unlink()
        was_killed |= finish(live, undo_last, step)
        assert (live.names("out"), Load.objects.filter(state="undone").count()) == ([], step + 1)
        assert [each for each in (live.files.parent / "staging").rglob("*") if each.is_file()] == []
        if not was_killed:
            break
    assert step > 3
