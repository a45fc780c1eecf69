"""Rewrites definitions that version 0.1.0 stored, as plain data, so that they mean today what they meant then.

That version took every value as its file stores it. Today a layout has to say so, with `as_stored`.
Migration 0003 uses these functions, so what they give must not change.
"""

from typing import Any

Data = dict[str, Any]
# What a project or a join with no layout was read by.
FOUND_LAYOUT = {"num_header_lines": "auto"}
LISTS = ("projects", "joins")
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")


def upgraded_layout(layout: Data) -> Data:
    record_type = layout.get("record_type")
    if record_type is None:
        # Only fixed-width files knew these, and no extension picks those.
        layout = {key: value for key, value in layout.items() if key not in ("select", "header", "trailer")}
    reads_the_same = (
        not layout.get("records_path") if record_type == "json" else record_type not in (None, "delimited", "excel")
    )
    return layout if reads_the_same else layout | {"as_stored": True}


def layout_in_place_of_none(path: str) -> Data | None:
    """The layout for files that had none. JSON still needs none, and neither do rows that come from no file."""
    return upgraded_layout(FOUND_LAYOUT) if path and not path.lower().endswith(JSON_ENDINGS) else None


def upgraded_transform(transform: Data) -> Data:
    return (
        transform | {"joins": [_with_layout(join) for join in transform["joins"]]}
        if transform.get("joins")
        else transform
    )


def upgraded_process(process: Data) -> Data:
    projects = [
        _with_layout(project)
        | ({"transform": upgraded_transform(project["transform"])} if project.get("transform") else {})
        for project in process.get("projects", ())
    ]
    return process | {"projects": projects} if projects else process


def upgraded_definitions(definitions: Data) -> Data:
    upgrades = {"layouts": upgraded_layout, "processes": upgraded_process}
    return {
        section: [upgrades[section](item) for item in items] if section in upgrades else items
        for section, items in definitions.items()
    }


def _with_layout(holder: Data) -> Data:
    """Upgrade the layout that a project or a join has in place. One that it names is upgraded where it is defined."""
    source, layout = holder.get("input") or {}, holder.get("layout")
    source = {"path": source} if isinstance(source, str) else source
    if isinstance(layout, str) or source.get("query"):
        return holder
    layout = layout_in_place_of_none(source.get("path", "")) if layout is None else upgraded_layout(layout)
    return holder if layout is None else holder | {"layout": layout}


def with_layout_renamed(holder: Data, old: str, new: str) -> Data:
    """A process, a project or a transform, in which all that named one layout names another."""
    changed = {"layout": new} if holder.get("layout") == old else {}
    parts = {key: [with_layout_renamed(part, old, new) for part in holder[key]] for key in LISTS if holder.get(key)}
    inner = {"transform": with_layout_renamed(holder["transform"], old, new)} if holder.get("transform") else {}
    return holder | changed | parts | inner
