"""Arrow rows to a file, one module per format."""

from exports.writers.contract import FormatOptions, WriteRequest, Written
from exports.writers.formats import FORMATS, Format, format_for, stream_csv
from exports.writers.locks import lock_file

__all__ = ["FORMATS", "Format", "FormatOptions", "WriteRequest", "Written", "format_for", "lock_file", "stream_csv"]
