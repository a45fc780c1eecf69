"""The settings of `json` layouts."""

from dataclasses import dataclass

from exports.common.shapes import setting
from processes.extract.settings import PresentedSettings, TextSettings


@dataclass(frozen=True, kw_only=True)
class JsonSettings(PresentedSettings, TextSettings):
    records_path: str | None = setting(
        None, help="The keys that lead to the records inside a wrapper, such as data.items."
    )
