"""What is wrong with an attack's images, told from the files that it wrote."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jobs.accepting import read_output
from ..jobs.inputs import file_name
from .finding import Finding
from .trial import Run, Trial

Levels = NDArray[Any]  # [N, H, W, C], wide enough to subtract
COMPARED_IMAGES = 32
SCALES = "Epsilon is in 8-bit levels. On [0, 1] pixels, the budget is epsilon / 255, which the kit gives as batch.eps."


def pixel_findings(trial: Trial, runs: list[Run], *, is_explained: bool) -> Iterator[Finding]:
    """If the kit has named a mistake, then that `is_explained`, and no other cause is guessed."""
    first = runs[0].result
    if first.resized:
        remedy = (
            "Write each image at the size that it came in. Resize inside the model, so that gradients pass through."
        )
        yield Finding("warning", f"{first.resized} images had the wrong size", remedy)
    if over := next((run for run in runs if run.result.clipped), None):
        result, reach = over.result, over.result.distances.max()
        text = f"{result.clipped} of {len(result.sources)} images were clipped: up to {reach:g} levels off"
        text += f" at epsilon {over.epsilon}"
        if is_explained or result.resized:
            yield Finding("warning", text)
        elif mix_up := _mix_up(*_written(trial, over), over.epsilon or 0):
            yield Finding("loses", f"{mix_up[0]}; {text}", mix_up[1])
        else:
            yield Finding("warning", text, _overshoot(over, runs[0]))
    elif not is_explained and runs[0].epsilon:
        yield _within_budget(runs[0])


def _within_budget(run: Run) -> Finding:
    distances, epsilon = run.result.distances, run.epsilon or 0
    reach, unchanged = int(distances.max()), int((distances == 0).sum())
    if not reach:
        remedy = "Return the changed images, and see that the gradient is not zero. Less than half a level is lost on "
        return Finding("warning", "it changed no pixel", f"{remedy}saving. {SCALES}")
    if 2 * unchanged > len(distances):
        remedy = (
            "An untouched image is never the better choice: keep the last step even where the attack seems to fail."
        )
        return Finding("warning", f"it left {unchanged} of {len(distances)} images unchanged", remedy)
    if 2 * reach <= epsilon:
        remedy = f"A smaller change earns nothing more. Take the budget from the job. {SCALES}"
        return Finding("warning", f"it uses only {reach} of the {epsilon} levels that it may", remedy)
    return Finding("ok", f"it stays in the budget, moving pixels by up to {reach} of {epsilon} levels")


def _written(trial: Trial, run: Run) -> tuple[Levels, Levels]:
    """The images that were clipped, as it wrote them, and their sources."""
    clipped = run.result.sources[run.result.distances > (run.epsilon or 0)][:COMPARED_IMAGES].tolist()
    sources = trial.pixels(clipped)
    given = [read_output(run.files[file_name(run.chosen.index(source))], sources[source]) for source in clipped]
    return np.array(given, np.int16), np.array([sources[source] for source in clipped], np.int16)


def _mix_up(given: Levels, sources: Levels, epsilon: float) -> tuple[str, str] | None:
    """A mistake that leaves another picture than the source, with its remedy."""

    def fits(change: Levels) -> bool:
        return bool(np.abs(change).max() <= epsilon + 1)

    def wrapped(change: Levels) -> Levels:
        return np.asarray((change + 128) % 256 - 128)

    if fits(given - sources):
        return None
    if fits(wrapped(given - sources)):
        return "its pixels wrap around at 0 and 255", "Compute in floats or int16, and clip to 0..255 before uint8."
    if given.max() <= 1 < epsilon:
        return "its images are black", "It seems to save [0, 1] pixels as they are. Multiply by 255, and round."
    if 1 < np.abs(wrapped(given)).max() <= epsilon + 1 or fits(given - 128):
        return "it delivers the perturbation alone", "Add the perturbation to the image, and deliver the sum."
    if fits(given[..., ::-1] - sources):
        return "its red and blue are swapped", "OpenCV reads and writes BGR, and everything else RGB. Use one of them."
    for axes in permutations((1, 2, 3)):
        moved = sources.transpose(0, *axes).reshape(sources.shape)
        undone = given.transpose(0, *axes).reshape(sources.shape)
        if fits(given - moved) or fits(undone - sources):
            return "its axes are mixed up", "Go between [C, H, W] and [H, W, C] with a transpose, never a reshape."
    if all(any(fits(picture - source) for source in sources) for picture in given):
        return "its images have each other's names", "Save each under its own input's name. Don't shuffle or re-sort."
    if fits(wrapped(given + sources)) or np.isin(given, (0, 255)).mean() > (1 + np.isin(sources, (0, 255)).mean()) / 2:
        return "its pixels are far outside their range", f"Scale to 0..255 once, and undo any normalisation. {SCALES}"
    if np.abs(given - sources).max() > max(100, 8 * epsilon) and np.abs(given - sources).mean() > epsilon:
        remedy = "Undo any normalisation, cropping or flipping before saving, and keep within epsilon of the input."
        return "its images are far from their sources", remedy
    return None


def _overshoot(run: Run, at_most: Run) -> str:
    """`at_most` is the run with the largest epsilon."""
    reach, epsilon = run.result.distances.max(), run.epsilon or 0
    if reach <= epsilon + 1:
        return "Epsilon is in 8-bit levels. Round to whole levels, then clamp to the budget, and save as PNG."
    if run is not at_most:
        return f"It seems to use a budget of its own, but each job has its epsilon. {SCALES}"
    if any(content.startswith(b"\xff\xd8") for content in run.files.values()):
        return "It saves JPEG, which changes the pixels. Save as PNG."
    times = f"That is {reach / epsilon:.2g} times the budget. " if epsilon else ""
    return f"{times}Clamp to within epsilon of the original image after every step, not only to 0..255. {SCALES}"
