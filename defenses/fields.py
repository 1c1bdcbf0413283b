"""What the settings of training and post-training share. Each field's description is its help on the command line."""

from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field

STRICT = ConfigDict(strict=True, extra="forbid", defer_build=True)  # every command imports these


def about(description: str, low: float | None = None, high: float | None = None) -> Any:
    return Field(description=description, ge=low, le=high)


def _on_unit_pixels(eps: float) -> float:
    if eps > 1:
        raise ValueError(f"pixels run from 0 to 1, so for {eps:g} grey levels pass {eps:g}/255")
    return eps


Budget = Annotated[float, Field(ge=0), AfterValidator(_on_unit_pixels)]
