"""What a run keeps on disk: its state, its best and last models, a log and a curve."""

import csv
import fcntl
import io
import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import Path
from typing import Any

import torch

from ...models import Classifier, save
from ...models.checkpoints import write_whole
from ...models.own.wrapper import OwnClassifier
from ..curves import line_chart
from .recipe import Recipe
from .validation import Epoch

FORMAT = 1
STATE = "state.pt"


@dataclass
class Progress:
    """A run at the end of an epoch."""

    learner: dict[str, Any]
    best: dict[str, Any] = field(default_factory=dict)
    history: list[Epoch] = field(default_factory=list)
    rollbacks: int = 0


@dataclass(frozen=True)
class RunFolder:
    path: Path
    recipe: Recipe
    data_digest: str
    model: Classifier
    command: str

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[Progress | None]:
        """Yields how far an earlier run came."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise ValueError(f"another run is training in {self.path}") from error
            try:
                progress = self._read()
            except ValueError:
                if not overwrite:
                    raise
                progress = None
            yield progress

    def _read(self) -> Progress | None:
        if not (self.path / STATE).exists():
            return None
        try:
            state = torch.load(self.path / STATE, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise ValueError(f"{self.path / STATE} is damaged; remove it to start again") from error
        if state["format"] > FORMAT:
            raise ValueError(f"{self.path} was written by a newer advarena; upgrade to go on with it")
        stored = asdict(Recipe()) | state["recipe"]
        changes = [f"{name} was {stored[name]}" for name, now in asdict(self.recipe).items() if stored[name] != now]
        if state.get("start", self._start()) != self._start():
            changes.append(f"it began from {state['start'] or 'a new network'}")
        if not changes and _shapes(state["best"]) != _shapes(self.model.state_dict()):
            changes.append("its network has other layers")
        if changes or state["data"] != self.data_digest:
            cause = ", ".join(changes) or "its images or labels differ"
            raise ValueError(f"{self.path} holds another run ({cause}). Choose another name, or overwrite it.")
        return Progress(state["learner"], state["best"], [Epoch(*row) for row in state["history"]], state["rollbacks"])

    def _start(self) -> str:
        """The same file is another model with another normalisation, and the recipe holds only the file's name."""
        return json.dumps(asdict(self.model.spec)) if self.recipe.init or isinstance(self.model, OwnClassifier) else ""

    def write(self, progress: Progress, is_best: bool) -> None:
        """The state goes last: after a kill before that, the epoch runs again and writes the same files."""
        for name in ("last", "best") if is_best else ("last",):
            save(self.model, self.path / f"{name}.safetensors", command=self.command)
        history = progress.history
        log = io.StringIO()
        csv.writer(log).writerows([[column.name for column in fields(Epoch)], *map(astuple, history)])
        write_whole(self.path / "log.csv", log.getvalue().encode())
        lines = {
            name: [(row.epoch, getattr(row, name)) for row in history if getattr(row, name) is not None]
            for name in ("clean", "robust", "loss")
        }
        accuracy = {name: lines[name] for name in ("clean", "robust") if lines[name]}
        chart = line_chart(accuracy, "epoch", "held-out accuracy") if accuracy else line_chart(lines, "epoch", "loss")
        write_whole(self.path / "curve.svg", chart.encode())

        identity = {"format": FORMAT, "recipe": asdict(self.recipe), "data": self.data_digest, "start": self._start()}
        state = io.BytesIO()
        torch.save(identity | vars(progress) | {"history": [astuple(row) for row in history]}, state)
        write_whole(self.path / STATE, state.getvalue())


def _shapes(state: dict[str, Any]) -> dict[str, object]:
    return {name: getattr(item, "shape", None) for name, item in state.items()}
