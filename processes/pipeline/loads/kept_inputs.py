"""Makes what a load has kept an input again."""

from collections.abc import Sequence
from pathlib import Path

from processes.extract.contract import Envelope, Source
from processes.extract.mends import Mending
from processes.loads import keeping
from processes.loads.keeping import NotKeptError
from processes.models.recipes import KeptFile
from processes.pipeline.prepare import Files
from processes.staging import Stage


def restore_stage(files: Sequence[KeptFile], folder: Path) -> Stage:
    for file in files:
        keeping.restore(file.sha256, "The input's rows", folder).rename(folder / file.name)
    stage = Stage.open(folder)
    if stage is None:
        raise NotKeptError("The input's rows were kept by a version that staged them differently.")
    return stage


def kept_files(
    files: Sequence[KeptFile], folder: Path, mendings: Sequence[Mending | None] = (), envelope: Envelope | None = None
) -> Files:
    return Files(
        [
            Source(keeping.restore(file.sha256, file.name, folder), file.name, envelope=envelope, mending=mending)
            for file, mending in zip(files, mendings or [None] * len(files), strict=True)
        ]
    )
