"""Code page 273 as IBM and Java have it: byte BC is the macron, where Python alone has the overline."""

import codecs
from typing import Any

NAME = "ibm273_macron"
CHARACTERS = bytes(range(256)).decode("cp273").replace("\u203e", "\u00af")
BYTES = codecs.charmap_build(CHARACTERS)


class Encoder(codecs.IncrementalEncoder):
    def encode(self, input: str, final: bool = False) -> bytes:
        return _encode(input, self.errors)[0]


class Decoder(codecs.IncrementalDecoder):
    def decode(self, input: Any, final: bool = False) -> str:
        return _decode(input, self.errors)[0]


def _encode(input: str, errors: str = "strict") -> tuple[bytes, int]:
    return codecs.charmap_encode(input, errors, BYTES)


def _decode(input: Any, errors: str = "strict") -> tuple[str, int]:
    return codecs.charmap_decode(input, errors, CHARACTERS)


CODEC = codecs.CodecInfo(_encode, _decode, incrementalencoder=Encoder, incrementaldecoder=Decoder, name=NAME)
codecs.register({NAME: CODEC}.get)
