"""Writing a renamed copy: aside first, then read back and compared, and only then moved into place."""

import json
import os
import re
from pathlib import Path

from ...harness.common.errors import ArenaError
from ...harness.common.writing import scratch_folder, write_atomically
from .formats import Checkpoint
from .locating import STATE_FILE


def write_renamed(
    source: Checkpoint, renamed: dict[str, str], output: Path, *, into_folder: bool, overwrite: bool
) -> Path:
    path = output / re.sub(r"-\?+-of-\d+$", "", source.path.name) if into_folder else output
    old_files = source.files_at(path)
    if old_files and not overwrite:
        raise ArenaError(f"{old_files[-1]} exists. Choose another --output_dir, or pass --overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)

    with scratch_folder(path.parent) as scratch:
        partial = scratch / path.name
        source.write(renamed, partial, old_files)
        wanted, copy = source.fingerprints(), type(source)(partial)
        expected = {new: (source.variables[old], wanted[old]) for old, new in renamed.items()}
        if {name: (copy.variables[name], mark) for name, mark in copy.fingerprints().items()} != expected:
            raise ArenaError("the copy read back differently from its source, so nothing was written")
        new_files = source.files_at(partial)
        for file in new_files:
            with file.open("rb") as written:
                os.fsync(written.fileno())
        for file in new_files:
            file.replace(path.with_name(file.name))
    for file in old_files:
        if all(file.name != new.name for new in new_files):
            file.unlink()
    if into_folder and len(new_files) > 1 and (overwrite or not (output / STATE_FILE).exists()):
        write_atomically(output / STATE_FILE, f"model_checkpoint_path: {json.dumps(path.name, ensure_ascii=False)}\n")
    return path
