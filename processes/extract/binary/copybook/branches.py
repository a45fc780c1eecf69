"""Ties the branches of a REDEFINES to the values that select them, where the copybook's names tell."""

import re
from collections.abc import Mapping

from processes.extract.binary.copybook.parser import Item
from processes.extract.binary.copybook.pictures import ColumnKeys


def tie_branches(columns: Mapping[str, ColumnKeys], paths: Mapping[str, tuple[Item, ...]]) -> list[str]:
    """Give `when` to the columns of branches such as PERSON-DATA, by level 88 names such as IS-PERSON above them.

    `paths` lead from the record to each column's item. Gives a note for each tie.
    """
    notes = []
    for group in dict.fromkeys(item for path in paths.values() for item in path):
        for branches in _alternatives(group):
            inside = {name: branch for name, path in paths.items() for branch in branches if branch in path}
            above = list(paths)[: list(paths).index(next(iter(inside)))] if inside else []
            for selector in reversed([name for name in above if not any(item.occurs for item in paths[name])]):
                if values := _values_by_branch(branches, paths[selector][-1], columns[selector]):
                    for name in (name for name, branch in inside.items() if branch in values):
                        columns[name].setdefault("when", {})[selector] = values[inside[name]]
                    notes += [
                        f"{branch.name} is read where {selector} is {' or '.join(each)}, going by the level 88 names."
                        for branch, each in values.items()
                    ]
                    break
    return notes


def _alternatives(group: Item) -> list[list[Item]]:
    """List the sets of a group's items that describe the same bytes."""
    sets: list[list[Item]] = []
    for child in group.children:
        if child.redefines and sets:
            sets[-1].append(child)
        else:
            sets.append([child])
    return [each for each in sets if len(each) > 1]


def _values_by_branch(branches: list[Item], selector: Item, keys: ColumnKeys) -> dict[Item, list[str]]:
    """Pair branches and conditions by a word that only they share. Empty unless at least two pair, one to one."""
    conditions = _own_words(list(selector.conditions))
    pairs = {
        branch: [name for name, words in conditions.items() if words & own]
        for branch, own in zip(branches, _own_words([each.name for each in branches]).values(), strict=False)
    }
    paired = [name for names in pairs.values() for name in names]
    values = {branch: selector.conditions[names[0]] for branch, names in pairs.items() if names}
    if "data_type" not in keys:
        # In text, ZERO fills the column.
        zeros = "0" * keys["width"]
        values = {
            branch: [*each, zeros] if "0" in each and zeros not in each else each for branch, each in values.items()
        }
    is_number = all(value.isdigit() for each in values.values() for value in each)
    is_sound = len(set(paired)) == len(paired) == len(values) > 1 and (is_number or "data_type" not in keys)
    return values if is_sound and len({each.name for each in branches}) == len(branches) else {}


def _own_words(names: list[str]) -> dict[str, set[str]]:
    """Give each name's words that none of the others has."""
    words = {name: set(re.split(r"[-_]", name.upper())) for name in names}
    return {name: own.difference(*(words[other] for other in words if other != name)) for name, own in words.items()}
