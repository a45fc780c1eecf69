"""A job's rows on disk, each with its origin, between reading and delivery."""

from processes.extract.field import FILE, POSITION
from processes.staging.manifest import StagedFile
from processes.staging.rejects import read_rejects
from processes.staging.stage import Stage
from processes.staging.stage_input import FileError, Stream, stage_files, stage_streams
from processes.staging.writer import StageWriter

__all__ = [
    "FILE",
    "POSITION",
    "FileError",
    "Stage",
    "StageWriter",
    "StagedFile",
    "Stream",
    "read_rejects",
    "stage_files",
    "stage_streams",
]
