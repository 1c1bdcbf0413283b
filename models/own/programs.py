"""TorchScript and torch.export files, which hold a network's code together with its weights."""

import re
import warnings
import zipfile
from pathlib import Path

import torch
from torch import Tensor, nn

from ..calling import call
from ..published import other_formats
from ..published.other_formats import EXPORTED, TORCHSCRIPT
from .names import is_file
from .source_files import running

TOUCHES_FILES = re.compile(rb"\b(save|from_file)\s*\(")


def is_program(name: str) -> bool:
    return is_file(name) and other_formats.identify(Path(name)) in (TORCHSCRIPT, EXPORTED)


def opened(path: Path) -> tuple[nn.Module, tuple[int, ...], str]:
    """The network, its images' channels, height and width if they are fixed, and what the user should know."""
    if other_formats.identify(path) is TORCHSCRIPT:
        with running(f"opening {path}"), zipfile.ZipFile(path) as archive:
            code = [archive.read(name) for name in archive.namelist() if name.endswith(".py")]
        if any(map(TOUCHES_FILES.search, code)):
            raise ValueError(f"{path} is a TorchScript program that reads or writes files, so it was not run")
        with running(f"opening {path}"), warnings.catch_warnings(action="ignore"):
            from torch.jit._serialization import load  # torch.jit.load, a name that torch 2.16 dropped

            return load(path, "cpu"), (), "It is a TorchScript program, whose own code runs here, with your rights."
    # Under another name it would pass for mere weights, which people rightly open without a thought.
    if path.suffix != ".pt2":
        raise ValueError(
            f"{path} is {EXPORTED.name}, which can run any Python code as it opens. If you trust it, rename it to end "
            "in .pt2."
        )
    with running(f"opening {path}"), warnings.catch_warnings(action="ignore"):
        program = torch.export.load(path)
        network: nn.Module = program.module()
    inputs = [node.meta.get("val") for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    if len(inputs) != 1 or getattr(inputs[0], "ndim", 0) != 4:
        raise ValueError(f"{path} must take one batch of images, of shape [N, C, H, W], and nothing else")
    count, *shape = inputs[0].shape
    said = "It is a torch.export program, which can run any Python code as it opens."
    if any(map(_is_in_training_mode, program.graph.nodes)):
        said += " It was exported in training mode, so its answers depend on chance or the batch: export net.eval()."
    if isinstance(count, int):
        network = InBatches(network, count)
        said += f" It takes only {count} image(s) at a time, which may be slow."
    return network, tuple(shape) if all(isinstance(side, int) for side in shape) else (), said


def _is_in_training_mode(node: torch.fx.Node) -> bool:
    place = {"aten.batch_norm.default": 5, "aten.dropout.default": 2}.get(str(node.target))
    return place is not None and node.args[place] is True


class InBatches(nn.Module):
    """For a program that was exported with a fixed number of images."""

    def __init__(self, module: nn.Module, count: int) -> None:
        super().__init__()
        self.module, self.count = module, count

    def forward(self, images: Tensor) -> Tensor:
        filled = torch.cat([images, images[:1].expand(-len(images) % self.count, -1, -1, -1)])
        return torch.cat([call(self.module, part) for part in filled.split(self.count)])[: len(images)]
