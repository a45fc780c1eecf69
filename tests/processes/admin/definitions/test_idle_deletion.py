"""A project that would delete its input and deliver it nowhere."""

import pytest

from exports.common.errors import SettingError
from exports.models import Location
from processes.admin.definitions.pages import url_of
from processes.definitions import validation
from processes.definitions.undo import undo
from processes.models import Export, Process, Revision
from processes.operations.controls import restart_run

DELETE = "[{delete: input}]"
REFUSAL = "would delete its input and deliver it nowhere"


@pytest.fixture
def stored(site, monkeypatch):
    """One that was saved before there was a rule."""
    with monkeypatch.context() as patch:
        patch.setattr(validation, "idle_deletion", lambda project: None)
        return site.define(after=DELETE, on_failure="[{copy: input, to: failed}, {delete: input}]")


@pytest.mark.parametrize(
    "keys",
    [
        {"after": DELETE},
        {"on_failure": DELETE},
        {"after": "[{delete: output}, {delete: input}]"},
        {"after": DELETE, "on_failure": "[{email: a@example.com}]"},
    ],
)
def test_apply_refuses_it(site, keys):
    with pytest.raises(SettingError, match=REFUSAL):
        site.define(**keys)
    assert not Process.objects.exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"exports": "[out/a.csv]"},
        {"before": "[{command: [scan]}]"},
        {"after": "[{copy: input, to: b}, {delete: input}]"},
    ],
)
def test_an_export_or_another_action_will_do(site, keys):
    assert site.define(**{"after": DELETE} | keys).snapshot_id


def test_the_last_export_cannot_be_deleted_on_any_page(site, admin):
    project = site.define(exports="[out/a.csv]", after=DELETE).projects.get()
    export = Export.objects.get()

    pages = [
        admin.post(url_of(export, "delete"), {"post": "yes"}),
        admin.act(Export, "delete_selected", [export], post="yes"),
        admin.open(project).send(exports=None),
    ]

    assert [(page.status, REFUSAL in page.text) for page in pages] == [(200, True)] * 3
    assert Export.objects.count() == 1


def test_a_stored_one_holds_up_no_edit_but_excuses_no_other(site, admin, stored):
    site.apply("locations: [{name: default, root: elsewhere}]")
    admin.open(stored).send(description="Old")

    assert (Location.objects.get().root, Process.objects.get().description) == ("elsewhere", "Old")
    both = f"[{{name: main, input: inbox/*.csv, after: {DELETE}}}, {{name: b, input: b/*.csv, after: {DELETE}}}]"
    with pytest.raises(SettingError, match=rf"projects.1.*{REFUSAL}"):
        site.define(process=f"projects: {both}")


def test_a_stored_one_fails_and_keeps_its_input_until_it_is_mended(site, stored):
    site.write("inbox/a.csv", "id\n1\n")
    run = site.run()
    assert (run.state, REFUSAL in run.error, site.names("inbox")) == ("failed", True, ["a.csv"])

    site.define(exports="[out/a.csv]", after=DELETE)
    restart_run(run)
    site.settle(run)

    assert (run.state, site.rows("out/a.csv")) == ("succeeded", [["id"], ["1"]])
    undone = undo(Revision.objects.latest("id"), None)
    assert (undone.revision, [REFUSAL in str(error) for error in undone.left]) == (None, [True])
