"""What the user asked an evaluation to do."""

from dataclasses import dataclass, fields

from ..checks import check_counts


@dataclass(frozen=True)
class Plan:
    norm: str = "linf"
    steps: int | None = None
    restarts: int | None = None
    targeted: bool = False

    def __post_init__(self) -> None:
        check_counts(**self.effort)

    @property
    def effort(self) -> dict[str, int]:
        return {name: count for name in ("steps", "restarts") if (count := getattr(self, name)) is not None}

    @property
    def unusual(self) -> list[tuple[str, object]]:
        """Only these go into a fingerprint, so that progress from a release without the others still fits."""
        return [(one.name, value) for one in fields(self) if (value := getattr(self, one.name)) != one.default]
