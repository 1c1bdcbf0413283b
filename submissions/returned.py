"""Reading what an entry's function returns to the kit. What can still be saved is, and its mistake is noted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Mistakes = dict[str, str]  # by kind: what is wrong, then its remedy on the same line

NAN_REMEDY = "Look for a division by a zero norm, log(0), or weights that are NaN."


def images(values: Any, shape: tuple[int, ...], eps: float, mistakes: Mistakes) -> NDArray[Any]:
    wanted = f"perturb must return images of the batch's shape, {list(shape)}"
    array = _numbers(values, wanted)
    if array.shape != shape:
        is_channels_last = array.shape == (shape[0], *shape[2:], shape[1])
        hint = ". These have their channels last: reorder the axes as (0, 3, 1, 2)" if is_channels_last else ""
        raise ValueError(f"{wanted}, not {list(array.shape)}{hint}")
    if not (finite := np.isfinite(array)).all():
        mistakes["nan"] = f"it returns NaN or infinite pixels. Each NaN is saved as the clean pixel. {NAN_REMEDY}"
    low, high = array.min(where=finite, initial=np.inf), array.max(where=finite, initial=-np.inf)
    # A step that is merely too long leaves [0, 1] as well. That is clipped, and costs no more than its excess.
    if 32 < high < 512 and low > -high / 2:
        cause = "They seem to be on a scale of 0 to 255: divide by 255, and step by batch.eps"
    elif low < -(slack := max(0.35, 8 * eps)) or high > 1 + slack:
        cause = "Undo any normalisation before you return them, and keep each within batch.eps of batch.pixels"
    else:
        return array
    mistakes["range"] = f"it returns pixels from {low:.3g} to {high:.3g}, but they belong in [0, 1]. {cause}."
    return array


def classes(values: Any, count: int, mistakes: Mistakes) -> NDArray[np.int64]:
    wanted = f"classify must return a class, or a row of scores, for each image of this batch of {count}"
    array = _numbers(values, wanted)
    if np.isnan(array).any():
        mistakes["nan"] = f"it returns NaN, so its answers mean nothing. {NAN_REMEDY}"
    chosen = array.argmax(1) if array.ndim == 2 and array.shape[1] > 1 else array.ravel()
    if len(chosen) != count:
        hint = ". squeeze() also drops the first axis of a batch of one" if count == 1 else ""
        raise ValueError(f"{wanted}, not an array of shape {list(array.shape)}{hint}")
    with np.errstate(invalid="ignore"):
        whole: NDArray[np.int64] = chosen.astype(np.int64)
    if (whole != chosen)[np.isfinite(chosen)].any():
        mistakes["fraction"] = "it returns fractions as classes. Return the argmax of the scores, not their maximum."
    return whole


def _numbers(values: Any, wanted: str) -> NDArray[Any]:
    if values is None:
        raise ValueError(f"{wanted}, but returns nothing")
    try:
        array = np.asarray(values.detach().float().cpu() if hasattr(values, "detach") else values)
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        kind = "tuple" if isinstance(values, tuple) else type(values).__name__
        raise ValueError(f"{wanted}, as one tensor or array of numbers, not this {kind}") from error
