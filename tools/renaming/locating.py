"""From a prefix, a file or a folder to the checkpoint that is meant."""

import re
from pathlib import Path

from ...harness.common.errors import ArenaError
from ...harness.common.files import some_of
from .formats import Checkpoint

STATE_FILE = "checkpoint"
V1_ENDING = bytes.fromhex("57fb808b247547db")  # of a LevelDB table
OTHER_SUFFIXES = (".pt", ".pth", ".pth.tar", ".bin", ".safetensors")
LAST_SUFFIXES = (".keras", ".h5", ".hdf5", ".onnx", ".pt2")  # often exported beside a checkpoint, which goes first


def open_checkpoint(given: Path) -> Checkpoint:
    """Each framework is imported only for its own files."""
    path = _in_folder(given) if given.is_dir() else _prefix(given)
    if _is_tensorflow(path):
        from .tensorflow_files import TensorFlowCheckpoint

        return TensorFlowCheckpoint(path)
    if not path.is_file():
        raise ArenaError(f"there is no checkpoint at {given}")
    with path.open("rb") as file:
        start = file.read(9)
    if start[8:] == b"{":
        from .safetensors_files import SafetensorsFile

        return SafetensorsFile(path)
    from ...models.published import other_formats

    if (kind := other_formats.identify(path)) and kind.library == "keras":
        from .keras_files import KerasFile

        return KerasFile(path)
    if kind:
        remedy = "Rename them where the model is made, or in the checkpoint that it was exported from."
        if kind.opener:
            first = kind.needs and f"{kind.needs}; "
            remedy = f"If you trust it, save its weights alone, and rename those:\n  {first}{kind.extracting(path)}"
        raise ArenaError(f"{path} is {kind.name}, in which variables can't be renamed. {remedy}")
    if start.startswith((b"PK", b"\x80")):
        from .torch_files import TorchFile

        return TorchFile(path)
    raise ArenaError(f"{path} is not a whole TensorFlow, Keras, PyTorch or safetensors checkpoint")


def _prefix(path: Path) -> Path:
    if match := re.fullmatch(r"(.+)\.(index|meta|data-\d+-of-\d+)", path.name):
        return _prefix(path.with_name(match[1]))
    if Path(f"{path}.index").is_file():
        return path
    # V1's shards go by a pattern.
    stem = re.escape(re.sub(r"-[\d?]{5}-of-\d{5}$", "", path.name))
    shard = next((file for file in path.parent.glob("*") if re.fullmatch(rf"{stem}-00000-of-\d{{5}}", file.name)), None)
    return shard.with_name(shard.name.replace("-00000-of-", "-?????-of-")) if shard else path


def _is_tensorflow(path: Path) -> bool:
    first = path.with_name(path.name.replace("-?????-of-", "-00000-of-"))
    if Path(f"{path}.index").is_file() or not first.is_file():
        return Path(f"{path}.index").is_file()
    with first.open("rb") as file:
        file.seek(max(0, first.stat().st_size - len(V1_ENDING)))
        return file.read() == V1_ENDING


def _in_folder(folder: Path) -> Path:
    if (state_file := folder / STATE_FILE).is_file():
        # TensorFlow 1 spelt each byte of a letter outside ASCII in octal.
        state = re.sub(rb"(?<!\\)\\([23][0-7]{2})", lambda byte: bytes([int(byte[1], 8)]), state_file.read_bytes())
        latest = re.search(r'^model_checkpoint_path: "(.*)"', state.decode(errors="replace"), re.MULTILINE)
        # By its name alone: the file often holds a path from the machine that trained it.
        if latest and _is_tensorflow(path := _prefix(folder / re.split(r"[/\\]", latest[1])[-1])):
            return path
    files = [file for place in (folder, folder / "variables") for file in place.glob("*") if file.is_file()]
    found = sorted(
        path for path in set(map(_prefix, files)) if _is_tensorflow(path) or path.name.endswith(OTHER_SUFFIXES)
    )
    found = found or [file for file in files if file.suffix in LAST_SUFFIXES]
    if len(found) != 1:
        held = f"several checkpoints; name one of {some_of(path.name for path in found)}" if found else "no checkpoint"
        raise ArenaError(f"{folder} holds {held}")
    return found[0]
