"""The kind of location that is a folder on this machine, or a mounted share."""

from exports.locations.contract import Kind
from exports.locations.local import LocalStore

KIND = Kind(scheme="", form="a folder on this machine", is_remote=False, open=lambda address, _: LocalStore(address))
