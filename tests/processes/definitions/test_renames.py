import pytest

from processes.definitions.editing import editing
from processes.definitions.files import apply_data
from processes.definitions.undo import undo
from processes.models import Project, Revision


def project(name, folder, *outputs):
    exports = [{"path": f"out/{output}.csv", "if_exists": "append"} for output in outputs]
    return {"name": name, "input": f"{folder}/*.csv", "exports": exports}


def define(*projects):
    """Gives each project's key, in order."""
    apply_data({"processes": [{"name": "p", "size_check": {"times": 0}, "projects": list(projects)}]})
    return keys()


def keys():
    return list(Project.objects.order_by("position").values_list("key", flat=True))


def test_naming_renaming_and_undoing_that_take_no_file_twice(site):
    site.write("in/a.csv", "id\n1\n")
    states = []
    for name in ("", "first", "second"):
        define(project(name, "in", "all"))
        states.append(site.run("p").state)
    undo(Revision.objects.latest("id"), None)
    states.append(site.run("p").state)

    assert states == ["succeeded", "skipped", "skipped", "skipped"]
    assert (site.rows("out/all.csv"), Project.objects.get().name) == ([["id"], ["1"]], "first")


CASES = {
    "several, in another order": ("a A x, b B y", "d B y, c A x", [1, 0]),
    "several, with no exports": ("a A, b B", "d B, c A", [1, 0]),
    "with another export": ("a A x", "b A y", [0]),
    "with a wider input": ("a A x", "b A/** x", [0]),
    "two with one input": ("a A x, b A y", "d A y z, c A x", [1, 0]),
    "two with one input, of which one stays": ("a A x, b A y", "c A y", [1]),
    "two with one input and nothing else to go by": ("a A x, b A y", "c A v, d A w", [0, 1]),
    "the first of two unnamed ones is named": ("- A x, - B y", "a A v, - B w", [0, 1]),
    "the first of two unnamed ones is removed": ("- A x, - B y", "- B y", [1]),
    "an unnamed one is put first": ("- A x", "- B y, - A x", [None, 0]),
    "two swap their names": ("a A x, b B y", "b A x, a B y", [0, 1]),
    "one keeps only its name, and a new one has its input": ("a A x", "b A z, a B y", [None, 0]),
    "a copy is added": ("a A x", "b A x, a A x", [None, 0]),
    "one is replaced by an unrelated one": ("a A x", "b B y", [None]),
}


@pytest.mark.parametrize(("before", "after", "origins"), CASES.values(), ids=CASES)
def test_each_project_keeps_its_key_through_an_edit_and_its_undo(site, before, after, origins):
    """A project is written as its name, its folder and its outputs."""

    def projects(text):
        return [project(*(word.strip("-") for word in each.split())) for each in text.split(", ")]

    old = define(*projects(before))
    new = define(*projects(after))
    assert [old.index(key) if key in old else None for key in new] == origins

    undo(Revision.objects.latest("id"), None)
    assert keys() == old


def test_undo_keeps_a_project_that_was_changed_past_recognition_on_its_page(site):
    old = define(project("a", "A"))
    with editing(None, "page") as edit:
        edit.touch(Project.objects.get())
        Project.objects.update(name="b", input_path="B/*.csv")
    row = Project.objects.get().pk

    undo(Revision.objects.latest("id"), None)

    assert (keys(), Project.objects.get().pk) == (old, row)
