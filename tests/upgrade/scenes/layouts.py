"""Stored layouts deliver the columns and values that they did, though today's defaults would give others."""

import yaml

from tests.support.reading import workbook
from tests.upgrade.scene import TO_FILE, scene


def deliver_three_times(s, keys, write, lines):
    """By the release, whose staged rows are then lost; by its snapshot; and by the stored rows, saved again."""
    s.define(f"{{{keys}, exports: [{TO_FILE}]}}")
    write(1)
    s.run_old(kill_at="before record pending")
    s.lose_staged_rows()
    yield
    s.ends()
    s.expect({"out/all.csv": lines(1)})
    write(2)
    s.run_today()
    dumped = yaml.safe_load(s.today.command("dump"))
    process = next(each for each in dumped["processes"] if each["name"] == s.name) | {"description": "Saved again."}
    (s.home / "again.yaml").write_text(yaml.safe_dump({"processes": [process]}, sort_keys=False), encoding="utf-8")
    s.today.command("apply", s.home / "again.yaml")
    write(3)
    s.run_today()
    s.expect({"out/all.csv": [*lines(1), *lines(2)[1:], *lines(3)[1:]]})


@scene
def a_layout_of_nested_json(s):
    yield from deliver_three_times(
        s,
        "input: HERE/in/*.json, layout: {record_type: json, records_path: orders.lines}",
        lambda n: s.write(f"in/{n}.json", f'{{"orders": [{{"id": 7, "lines": [{{"sku": {n}}}]}}]}}'),
        lambda n: ["sku", str(n)],
    )


@scene
def a_project_and_a_join_with_no_layout(s):
    s.write("in/names.txt", "id, name", "1, a", "2, a", "3, a")
    yield from deliver_three_times(
        s,
        "transform: {joins: [{input: HERE/in/names.txt, keys: [id]}]}",
        lambda n: s.write(f"in/{n}.csv", "id, city", f"{n}, Leeds"),
        lambda n: ["id,city,name", f"{n}, Leeds, a"],
    )


@scene
def a_named_layout_of_workbooks(s):
    def write(n):
        rows = [["area", "zip"], ["North", (n, "00000")], [None, 9]]
        (s.folder / "in").mkdir(parents=True, exist_ok=True)
        (s.folder / f"in/{n}.xlsx").write_bytes(workbook(rows, lambda book: book.active.merge_cells("A2:A3")))

    s.old.apply(text=s.named("layouts: [{name: HERE, fields: {zip: text}}]"))
    yield from deliver_three_times(
        s, "input: HERE/in/*.xlsx, layout: HERE", write, lambda n: ["zip,area", f"{n},North", "9,"]
    )
