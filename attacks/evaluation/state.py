"""Everything that an evaluation has found so far, in a form that survives a kill."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from ...models.checkpoints import write_whole
from ..norms import Norm
from .result import Stage

FORMAT = 1
OF_ANOTHER = "belongs to another model, data or settings; name another file, or delete it"


@dataclass
class State:
    clean: Tensor
    broken: Tensor
    points: Tensor  # each image's success, or its closest try
    margins: Tensor  # of those points
    clean_margins: Tensor
    rivals: Tensor  # [N, K]: the wrong classes that are tried
    leads: Tensor  # [N, K]: the best margin reached when aiming at each
    chosen: Tensor  # the images of the current rung that are still to do
    stages: list[Stage] = field(default_factory=list)
    finished: int = 0  # rungs
    gains: int = 0  # images on which Square clearly beat the gradients

    def begin(self, attack: str, rows: Tensor) -> bool:
        """Start a rung on these rows, or go on with it. False if it is finished.

        Rungs go by name, since the release that saved this state may have had others.
        """
        if any(stage.attack == attack for stage in self.stages[: self.finished]):
            return False
        if len(self.stages) == self.finished or self.stages[-1].attack != attack:
            self.finished, self.chosen = len(self.stages), rows
            self.stages.append(Stage(attack, len(rows), 0, int((self.clean & ~self.broken).sum()), 0.0))
        return True

    def resumed(self, path: Path, fingerprint: str, eps: float, norm: Norm, compare_margins: bool) -> "State":
        """The saved state in place of this fresh one."""
        saved = State.load(path, fingerprint)
        if norm.distance(saved.points.double(), self.points).max() > eps + 1e-6:  # release 0.2 let a model alter them
            return self
        # A fingerprint holds the weights, and not what the model's code does with them.
        change = (saved.clean_margins - self.clean_margins).abs().mean() / self.clean_margins.abs().mean()
        if compare_margins and change > 0.01:
            raise ValueError(f"{path} {OF_ANOTHER}")
        return saved

    def save(self, path: Path, fingerprint: str) -> None:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        tensors = {name: value.contiguous().clone() for name, value in values.items() if isinstance(value, Tensor)}
        rest = {"stages": [asdict(stage) for stage in self.stages], "finished": self.finished, "gains": self.gains}
        header = {"format": FORMAT, "fingerprint": fingerprint, **rest}
        write_whole(path, safetensors.torch.save(tensors, metadata={"advarena": json.dumps(header)}))

    @classmethod
    def load(cls, path: Path, fingerprint: str) -> "State":
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {}).get("advarena", "{}"))
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is not the progress of an evaluation; name another file") from error
        if (header.get("format"), header.get("fingerprint")) != (FORMAT, fingerprint):
            raise ValueError(f"{path} {OF_ANOTHER}")
        tensors = {name: tensor.clone() for name, tensor in safetensors.torch.load_file(path).items()}
        stages = [Stage(**stage) for stage in header["stages"]]
        return cls(**tensors, stages=stages, finished=header["finished"], gains=header["gains"])


def fingerprint(model: nn.Module, images: Tensor, labels: Tensor, *settings: object) -> str:
    hasher = hashlib.sha256(repr((settings, images.shape, [type(part).__name__ for part in model.modules()])).encode())
    for tensor in (images, labels, *model.parameters(), *model.buffers()):
        hasher.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return hasher.hexdigest()
