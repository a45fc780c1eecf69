"""A turn's two kinds of waiting: for what is missing, and for files to stop changing."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from processes.definitions.shapes import PrerequisiteRetry, SizeCheck
from processes.runs.project_progress import ProjectProgress

# In a folder where files never stop arriving, late ones are left to the next run after this many rounds of checks.
PATIENCE = 4


def count_try(turn: ProjectProgress, policy: PrerequisiteRetry | None, now: datetime) -> bool:
    """After something was found missing: whether to go on waiting. A look before its time is no try."""
    if turn.next_try and now < turn.next_try:
        return True
    turn.tries += 1
    turn.since = turn.since or now
    if policy is None or (policy.at_most is not None and turn.tries > policy.at_most):
        return False
    # Tries keep to their beat, however long each takes. Those that fell in a downtime are not made up in a burst.
    turn.next_try = turn.since + policy.every * ((now - turn.since) // policy.every + 1)
    if policy.for_ is not None:
        end = turn.since + policy.for_
        turn.next_try = min(turn.next_try, end)
        return now < end
    return True


def stable_files(
    turn: ProjectProgress, versions: Mapping[str, str], check: SizeCheck, now: datetime
) -> set[str] | None:
    """The files to go on with, or None while they are still being checked."""
    if turn.next_size_check and now < turn.next_size_check:
        return None
    sizes: dict[str, list[Any]] = {}
    for name, version in versions.items():
        before, times, first_seen = turn.sizes.get(name, (None, 0, turn.size_checks))
        sizes[name] = [version, times + 1 if version == before else 0, first_seen]
    stable = {name for name, (_, times, _) in sizes.items() if times >= check.times}
    unstable = [name for name in sizes if name not in stable]
    only_latecomers = bool(stable) and all(sizes[name][2] for name in unstable)
    if not unstable or (only_latecomers and turn.size_checks >= check.times * PATIENCE):
        return stable
    least = min(unstable, key=lambda name: sizes[name][1])
    turn.reason = f"Checking that {least.partition('/')[2]} has stopped changing ({sizes[least][1]} of {check.times})."
    turn.sizes, turn.size_checks, turn.next_size_check = sizes, turn.size_checks + 1, now + check.every
    return None
