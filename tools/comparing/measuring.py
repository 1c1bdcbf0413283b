"""Running every cell of a comparison that has not been run before."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from ... import attacks
from ...attacks import norms
from ...attacks.checks import check_norm
from ...attacks.evaluation.run import ATTACKS
from ...attacks.evaluation.single import NAMED
from ...attacks.gradients import NoGradient
from ...harness.common.writing import locked_folder
from ...models.memory import slices
from .cells import Cell, Cells
from .comparison import SMALLEST, Comparison, Falls

TRANSFER_STEPS = 20  # all of them, since a point that only just fools its source fools no other model
IMAGES_IN_A_PART = 250  # `smallest` keeps no progress of its own, so each part is a cell

OnProgress = Callable[[int, int, str], None]  # cells done, of how many, and what is running


def compare(
    models: Mapping[str, nn.Module],
    images: Tensor,
    labels: Tensor,
    *,
    epsilons: Sequence[float],
    folder: Path,
    norm: str = "linf",
    attack_names: Sequence[str] = ("ladder",),
    transfer: bool = True,
    seed: int = 0,
    on_progress: OnProgress = lambda done, total, running: None,
) -> Comparison:
    """Each cell is kept in `folder` as it finishes, and any later comparison there that needs it takes it."""
    check_settings(norm, epsilons, attack_names)
    epsilons, attack_names = sorted({*epsilons} - {0}), list(dict.fromkeys(attack_names))
    sources = list(models) if transfer and len(models) > 1 else []
    for_each_model = 1 + sum(len(_parts(images) if name == SMALLEST else epsilons) for name in attack_names)
    total = len(models) * (for_each_model + len(sources) * len(epsilons))
    folder.mkdir(parents=True, exist_ok=True)
    with locked_folder(folder):
        run = _Run(models, images, labels, norm, epsilons, seed, Cells(folder), total, on_progress)
        for model in models:
            run.meet(model)
        direct = {model: {name: run.direct(model, name) for name in attack_names} for model in models}
        across = {source: row for source in sources if (row := run.transferred(source))}
    comparison = Comparison(norm, epsilons, direct, across, run.notes)
    comparison.notes.extend(_where_transfer_wins(comparison))
    return comparison


def check_settings(norm: str, epsilons: Sequence[float], attack_names: Sequence[str]) -> None:
    for eps in epsilons:
        norms.named(norm).check(eps)
    if not any(epsilons):
        raise ValueError("give at least one eps above 0; the clean accuracy is always shown")
    for name in attack_names:
        if name not in (*ATTACKS, SMALLEST):
            raise ValueError(f"unknown attack {name!r}; choose from {', '.join((*ATTACKS, SMALLEST))}")
        if name in NAMED:
            check_norm(name, norm)


@dataclass
class _Run:
    models: Mapping[str, nn.Module]
    images: Tensor
    labels: Tensor
    norm: str
    epsilons: list[float]
    seed: int
    cells: Cells
    total: int
    on_progress: OnProgress
    done: int = 0
    keys: dict[str, str] = field(default_factory=dict)
    clean: dict[str, NDArray[np.bool]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def meet(self, model: str) -> None:
        self.keys[model] = self.cells.identify(self.models[model], self.images, self.labels)
        self.clean[model] = self._cell(model, "clean", [], lambda _: self._judged(model, self.images))["correct"]

    def direct(self, model: str, attack: str) -> Falls:
        if attack == SMALLEST:
            found = [
                self._cell(model, attack, [self.norm, rows.start, rows.stop], partial(self._smallest, model, rows))
                for rows in _parts(self.images)
            ]
            return np.where(self.clean[model], np.concatenate([cell["falls"] for cell in found]), 0)
        cells = [
            self._cell(model, attack, [self.norm, eps], partial(self._attacked, model, attack, eps))
            for eps in self.epsilons
        ]
        for note in (f"{model}: {note}" for cell in cells for note in cell["notes"]):
            if note not in self.notes:
                self.notes.append(note)
        return self._falls(model, cells)

    def transferred(self, source: str) -> dict[str, Falls]:
        cells: dict[str, list[Cell]] = {target: [] for target in self.models}
        try:
            for eps in self.epsilons:
                for target, cell in self._shown_to_all(source, eps):
                    cells[target].append(cell)
        except NoGradient:
            self.notes.append(f"{source} has no gradient, so it is no source of transfer.")
            return {}
        return {target: self._falls(target, cells[target]) for target in cells}

    def _shown_to_all(self, source: str, eps: float) -> Iterator[tuple[str, Cell]]:
        @cache
        def made() -> Tensor:
            return attacks.pgd(
                self.models[source],
                self.images,
                self.labels,
                eps=eps,
                norm=self.norm,
                steps=TRANSFER_STEPS,
                momentum=1.0 if self.norm in ("linf", "l2") else 0.0,
                seed=self.seed,
            )

        def shown(target: str, _: Path) -> Cell:
            return self._judged(target, made())

        for target in self.models:
            key = [self.norm, eps, self.keys[source]]
            yield target, self._cell(target, "transfer", key, partial(shown, target))

    def _cell(self, model: str, attack: str, settings: list[object], work: Callable[[Path], Cell]) -> Cell:
        def announced(progress: Path) -> Cell:
            self.on_progress(self.done, self.total, f"{model}, {attack}")
            with _blaming(model):
                return work(progress)

        cell = self.cells.once([self.keys[model], attack, self.seed, *settings], announced)
        self.done += 1
        return cell

    def _attacked(self, model: str, attack: str, eps: float, progress: Path) -> Cell:
        result = attacks.evaluate(
            self.models[model],
            self.images,
            self.labels,
            eps=eps,
            norm=self.norm,
            attack=attack,
            seed=self.seed,
            resume=progress,
            on_progress=lambda stage, done, total: self.on_progress(
                self.done, self.total, f"{model}, {stage} at {eps:.4g}: {done}/{total} images"
            ),
        )
        return {"correct": result.robust.numpy(), "notes": np.array(result.notes, str)}

    def _smallest(self, model: str, rows: slice, _: Path) -> Cell:
        net, images, labels = self.models[model], self.images[rows], self.labels[rows]
        points = attacks.smallest(net, images, labels, norm=self.norm, seed=self.seed)
        return {"falls": attacks.distances(net, points, images, labels, norm=self.norm).double().numpy()}

    def _judged(self, model: str, images: Tensor) -> Cell:
        """As `evaluate` judges them, which matters for a random model."""
        result = attacks.evaluate(self.models[model], images, self.labels, eps=0, seed=self.seed)
        return {"correct": result.clean.numpy()}

    def _falls(self, model: str, cells: list[Cell]) -> Falls:
        held = [self.clean[model], *(cell["correct"] for cell in cells)]
        falls: Falls = np.where(held, np.inf, np.array([0, *self.epsilons])[:, None]).min(0)
        return falls


def _parts(images: Tensor) -> list[slice]:
    return list(slices(len(images), IMAGES_IN_A_PART))


@contextmanager
def _blaming(model: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        error.args = (f"{model}: {error}",)
        raise


def _where_transfer_wins(comparison: Comparison) -> Iterator[str]:
    epsilons = np.array(comparison.epsilons)[:, None]
    for model, direct in comparison.worst_cases().items():
        transferred = np.min([direct, *(row[model] for row in comparison.transfer.values())], 0)
        if missed := ((transferred <= epsilons) & (direct > epsilons)).any(0).sum():
            yield (
                f"{model}: the transfer matrix has successes on {missed} of the images that its own rows leave "
                "standing, so those rows are too high."
            )
