"""What a comparison found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...attacks.evaluation.result import accuracy_of

SMALLEST, WORST_CASE = "smallest", "worst case"

# For each image, the least budget at which it is known to be misclassified: 0 if it is so as it is, and infinite if
# nothing worked. Every accuracy is counted from these, so none can rise with the budget.
Falls = NDArray[np.float64]


@dataclass(frozen=True)
class Comparison:
    norm: str
    epsilons: list[float]  # rising, and above 0
    direct: dict[str, dict[str, Falls]]  # by model, then by attack
    transfer: dict[str, dict[str, Falls]]  # by the model that is attacked, then by the one that is shown the result
    notes: list[str]

    @property
    def images(self) -> int:
        return len(next(iter(self.worst_cases().values())))

    def worst_cases(self) -> dict[str, Falls]:
        return {model: np.stack(list(attacks.values())).min(0) for model, attacks in self.direct.items()}

    def rows(self) -> list[tuple[str, str, Falls]]:
        """Each model's attacks, and where there are several, the worst of them on each image."""
        worst = self.worst_cases()
        return [
            (model, attack, falls)
            for model, attacks in self.direct.items()
            for attack, falls in (attacks | {WORST_CASE: worst[model]} if len(attacks) > 1 else attacks).items()
        ]

    def has_whole_curves(self) -> bool:
        return all(SMALLEST in attacks for attacks in self.direct.values())

    def records(self) -> dict[str, list[dict[str, Any]]]:
        """Plain data, with one record for each figure. The clean accuracy is that at eps 0."""
        setting = {"norm": self.norm}
        return {
            "table": [
                {"model": model, "attack": attack} | setting | accuracy(falls, eps)
                for model, attack, falls in self.rows()
                for eps in (0.0, *self.epsilons)
            ],
            "curves": [
                {"model": model} | setting | accuracy(falls, eps)
                for model, falls in self.worst_cases().items()
                for eps in sorted({0.0, *self.epsilons, *falls[np.isfinite(falls)].tolist()})
            ],
            "transfer": [
                {"source": source, "target": target} | setting | accuracy(falls, eps)
                for source, targets in self.transfer.items()
                for target, falls in targets.items()
                for eps in self.epsilons
            ],
        }


def accuracy(falls: Falls, eps: float) -> dict[str, Any]:
    return {"eps": eps, "images": len(falls), **accuracy_of(int((falls > eps).sum()), len(falls))}
