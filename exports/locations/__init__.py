"""Folders on this machine and on servers, behind one small interface. `kinds` lists the kinds of location."""

from exports.locations.contract import Address, FileInfo, Store
from exports.locations.kinds import check_root, is_remote, open_store
from exports.locations.paths import clean_path

__all__ = ["Address", "FileInfo", "Store", "check_root", "clean_path", "is_remote", "open_store"]
