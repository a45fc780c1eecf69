"""Arithmetic on sorted row hashes, in which a row that stands twice counts twice."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from processes.loads.row_hashes import NONE, Hashes, mix


def total(parts: Iterable[Hashes]) -> Hashes:
    return np.sort(np.concatenate([NONE, *parts]))


def shared(one: Hashes, other: Hashes) -> Hashes:
    return one[_is_matched(one, other)]


def without(one: Hashes, other: Hashes) -> Hashes:
    return one[~_is_matched(one, other)] if len(other) else one


def distinct_count(hashes: Hashes) -> int:
    return int(np.count_nonzero(hashes[1:] != hashes[:-1])) + bool(len(hashes))


def digest(hashes: Hashes, rejected: int) -> str:
    """Stands for an input's rows. A file with one more bad row is not the same input."""
    whole = hashlib.sha256(b"%d " % rejected)
    whole.update(hashes.data)
    return whole.hexdigest()[:32]


def made_distinct(hashes: Hashes) -> Hashes:
    """Gives the second copy of a row another hash than the first, and so on."""
    copies = _copy_numbers(hashes)
    return np.sort(hashes + mix(copies.view(np.uint64)), kind="stable") if copies.any() else hashes


def rows_to_keep(in_file_order: Hashes, left_out: Hashes) -> NDArray[np.bool_]:
    """Marks the rows that stay. Of equal rows, the first are those that are left out."""
    order = np.argsort(in_file_order, kind="stable")
    stays = np.empty(len(order), np.bool_)
    stays[order] = ~_is_matched(in_file_order[order], left_out)
    return stays


def partners(ones: Hashes, others: Hashes) -> NDArray[np.intp]:
    """For each of `ones`, the place of its equal among `others`, or -1. Neither is sorted. Copies pair up in order."""
    if np.array_equal(ones, others):
        return np.arange(len(ones))
    own_order, their_order = np.argsort(ones, kind="stable"), np.argsort(others, kind="stable")
    own, theirs, found = ones[own_order], others[their_order], np.full(len(ones), -1)
    is_matched = _is_matched(own, theirs)
    found[own_order[is_matched]] = their_order[(np.searchsorted(theirs, own) + _copy_numbers(own))[is_matched]]
    return found


def _copy_numbers(hashes: Hashes) -> NDArray[np.int64]:
    """For each hash, how many equal ones stand before it."""
    is_copy = hashes[1:] == hashes[:-1]
    if not is_copy.any():
        return np.zeros(len(hashes), np.int64)
    places = np.arange(len(hashes))
    return places - np.maximum.accumulate(np.where(np.r_[False, is_copy], 0, places))


def _is_matched(one: Hashes, other: Hashes) -> NDArray[np.bool_]:
    if not len(other):
        return np.zeros(len(one), np.bool_)
    partners = np.searchsorted(other, one) + _copy_numbers(one)
    return (partners < len(other)) & (other[np.minimum(partners, len(other) - 1)] == one)
