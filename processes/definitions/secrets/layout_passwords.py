"""Gives a layout's `password` its value, for a reader that knows nothing of secrets."""

from dataclasses import replace
from typing import cast

from exports.common.errors import AutomatorError
from processes.definitions.secrets.values import Secrets
from processes.extract.layout import Layout
from processes.extract.pdf.settings import Password, PdfSettings


def unlocked(layout: Layout, secrets: Secrets) -> Layout:
    """The layout still shows, and compares as, the reference. A secret with no value is a fault only in use."""
    if not (written := cast(PdfSettings, layout).password):
        return layout
    password = Password(written)
    try:
        password.value = secrets.fill(written)
    except AutomatorError as error:
        password.fault = str(error)
    return replace(layout, password=password)  # type: ignore[call-arg]
