"""Files that hold a model, but not as weights that can be read safely: what each is, and the way on from it."""

import json
import re
import shlex
import zipfile
from dataclasses import dataclass
from pathlib import Path

HDF5 = b"\x89HDF\r\n\x1a\n"
TABLE_ENDING = bytes.fromhex("57fb808b247547db")  # of TensorFlow's V1 checkpoints and V2 indexes
CHANNELS_LAST = "net.register_forward_pre_hook(lambda _, inputs: inputs[0].permute(0, 2, 3, 1))"


@dataclass(frozen=True)
class Format:
    """`opener` is Python that gives the model as a torch module, with FILE for the file's name."""

    name: str
    library: str = "torch"
    opener: str = ""
    weights: str = "{}.state_dict()"
    needs: str = ""

    def opening(self, path: Path) -> str:
        return self.opener.replace("FILE", json.dumps(str(path), ensure_ascii=False))

    def extracting(self, path: Path) -> str:
        """A command that saves the weights alone, and replaces no file."""
        output = json.dumps(f"{path}.weights.pt", ensure_ascii=False)
        code = f'import {self.library}; torch.save({self.weights.format(self.opening(path))}, open({output}, "xb"))'
        return f"python -c {shlex.quote(code)}"


TORCHSCRIPT = Format("a TorchScript program", opener='torch.jit._serialization.load(FILE, "cpu")')
EXPORTED = Format("a torch.export program (.pt2)", opener="torch.export.load(FILE).module()")
ONNX = Format("an ONNX model", "torch, onnx2torch", "onnx2torch.convert(FILE)", needs="pip install onnx2torch")
KERAS = Format("a Keras model", "keras", "keras.saving.load_model(FILE)", needs="export KERAS_BACKEND=torch")
KERAS_WEIGHTS = Format("a Keras weights file", "keras", "your_model; net.load_weights(FILE)", needs=KERAS.needs)
TENSORFLOW = Format("a TensorFlow graph or checkpoint")
LITE = Format("a TensorFlow Lite model")
ARRAYS = Format("a file of NumPy arrays")
BY_MEMBER = {
    "constants.pkl": TORCHSCRIPT,
    "archive_format": EXPORTED,
    "serialized_exported_program.json": EXPORTED,
    "model.weights.h5": KERAS,
    "model.weights.npz": KERAS,
}


def identify(path: Path) -> Format | None:
    """By content, since people call all of these model.pt."""
    with path.open("rb") as file:
        start = file.read(16)
        file.seek(max(0, path.stat().st_size - len(TABLE_ENDING)))
        end = file.read()
    if start.startswith(b"PK"):
        try:
            with zipfile.ZipFile(path) as archive:
                members = {name.rpartition("/")[2] for name in archive.namelist()}
        except zipfile.BadZipFile:
            return None
        fallback = ARRAYS if members and all(name.endswith(".npy") for name in members) else None
        return next((kind for member, kind in BY_MEMBER.items() if member in members), fallback)
    if start.startswith(HDF5):
        return KERAS_WEIGHTS if "weights" in path.name.lower() else KERAS
    if start[4:8] == b"TFL3":
        return LITE
    if end == TABLE_ENDING or path.suffix.lower() in (".pb", ".meta") or ".data-0" in path.suffix:
        return TENSORFLOW
    # A protocol buffer has no signature, but ONNX's begins with its version, and then another of its first fields.
    return ONNX if re.match(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]", start) else None


def refusal(path: Path, kind: Format) -> ValueError:
    if kind is ARRAYS:
        return ValueError(f"{path} is {kind.name}, not a model. If it holds images, give it as --dataset.")
    if not kind.opener:
        way = "--tflite FILE" if kind is LITE else "--saved-model ITS_SAVED_MODEL_FOLDER"
        return ValueError(
            f"{path} is {kind.name}, and only PyTorch's weights open here. Convert it, and give the result here for "
            f"the next step:\n  pip install tf2onnx; python -m tf2onnx.convert {way} --output model.onnx"
        )
    if kind in (TORCHSCRIPT, EXPORTED):
        return ValueError(
            f"{path} is {kind.name}, and a file that is given as weights is never run. If you trust it, give it as the "
            "model itself."
        )
    lines = [
        f"{path} is {kind.name}. Only PyTorch's files open here. If you trust it, open it in Python, "
        f"after `{kind.needs}`:",
        f"  import {kind.library}; from advarena import attacks",
        f"  net = {kind.opening(path)}",
        *([f"  {CHANNELS_LAST}"] if kind.library == "keras" else []),
        "  print(attacks.evaluate(net, images, labels, eps=8 / 255).summary())",
    ]
    return ValueError("\n".join(lines))
