"""The settings of `xml` layouts."""

from dataclasses import dataclass

from processes.extract.settings import NestedSettings, TextSettings


@dataclass(frozen=True, kw_only=True)
class XmlSettings(NestedSettings, TextSettings):
    pass
