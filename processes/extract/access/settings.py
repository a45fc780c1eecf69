"""The settings of `access` layouts."""

from dataclasses import dataclass

from exports.common.shapes import setting
from processes.extract.settings import CommonSettings


@dataclass(frozen=True, kw_only=True)
class AccessSettings(CommonSettings):
    table: str | None = setting(None, help="The table of an Access database; it may be empty if there is only one.")
