"""The settings of `json` layouts."""

from dataclasses import dataclass

from processes.extract.settings import NestedSettings, PresentedSettings, TextSettings


@dataclass(frozen=True, kw_only=True)
class JsonSettings(NestedSettings, PresentedSettings, TextSettings):
    pass
