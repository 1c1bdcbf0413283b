"""Everything that would cost an entry points, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import HarnessError
from ..scoring.verdicts import REMEDIES
from ..store import Result
from .trial import Trial

LOG_LINES = 12
SURELY_IN_TIME, SURELY_LATE = 0.7, 3.0  # shares of the limit; a projection between them is settled by a full job


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "warning", "loses"]
    text: str
    remedy: str = ""
    log: str = ""


def findings(trial: Trial, images: int) -> Iterator[Finding]:
    player, sources = trial.player, trial.record.sources
    if player.verdict == "harness_error":
        raise HarnessError(player.detail)
    if player.verdict:
        yield Finding("loses", f"it can't be started: {player.detail}", REMEDIES[player.verdict])
        return
    if player.detail:
        yield Finding("note", player.detail)
    chosen = list(range(min(images, trial.full_size)))
    is_defense = player.kind == "defense"
    high, low = (None, None) if is_defense else (max(sources.epsilons), min(sources.epsilons))

    first = _job(trial, chosen, high)
    yield _ending(trial, first, len(chosen))
    if not len(first.sources):
        return
    few = chosen[: max(1, len(chosen) // 4)]
    second = _job(trial, few, low)  # with the other epsilon, which some entries treat apart
    if first.verdict == "ok" != second.verdict:
        yield _ending(trial, second, len(few), "" if is_defense else f" at epsilon {low}")
    if is_defense:
        yield from _labels(trial, first)
        yield from _order(trial, chosen, first, second)
    else:
        yield from _pixels([(first, high), (second, low)])
    if first.verdict != "timeout":
        yield _time(trial, (len(few), second.seconds), (len(chosen), first.seconds), high)


def _job(trial: Trial, chosen: list[int], epsilon: int | None = None) -> Result:
    result = trial.run(chosen, epsilon)
    if result.verdict == "harness_error":
        raise HarnessError(result.detail)
    return result


def _ending(trial: Trial, result: Result, count: int, when: str = "") -> Finding:
    if result.verdict == "ok":
        return Finding("ok", f"it delivered all {count} {'labels' if trial.player.kind == 'defense' else 'images'}")
    log = "\n".join(trial.log(result).splitlines()[-LOG_LINES:])
    level: Literal["warning", "loses"] = "loses" if len(result.sources) < count else "warning"
    return Finding(level, f"{result.verdict}{when}: {result.detail}", REMEDIES[result.verdict], log)


def _pixels(jobs: list[tuple[Result, int | None]]) -> Iterator[Finding]:
    for result, epsilon in jobs:
        if result.clipped:
            text = f"{result.clipped} of {len(result.sources)} images were clipped: up to {result.distances.max()}"
            remedy = "Epsilon is in 8-bit levels. Round to whole levels, then clamp to the budget, and save as PNG."
            yield Finding("warning", f"{text} levels off at epsilon {epsilon}", remedy)
            break
    else:
        result, epsilon = jobs[0]
        if reach := int(result.distances.max()):
            yield Finding("ok", f"it stays in the budget, moving pixels by up to {reach} of {epsilon} levels")
        elif epsilon:
            yield Finding("warning", "it changed no pixel", "Changes below half a level are lost when saving.")
    if resized := jobs[0][0].resized:
        yield Finding(
            "warning", f"{resized} images had the wrong size", "Write each image at the size that it came in."
        )


def _labels(trial: Trial, result: Result) -> Iterator[Finding]:
    sources, said = trial.record.sources, result.labels
    truth = np.array(sources.labels)[result.sources]
    first, last = sources.first_label, sources.first_label + sources.classes - 1
    numbering = f"This dataset's labels run from {first} to {last}; /task.json has first_label, and the kit adds it."
    if len(outside := said[(said < first) | (said > last)]):
        yield Finding("loses", f"{len(outside)} labels are out of range, such as {outside[0]}", numbering)
    right = {shift: int((said + shift == truth).sum()) for shift in (0, 1, -1)}
    shift = max(right, key=right.__getitem__)
    # Far beyond what a guesser's luck gives.
    if right[shift] - right[0] > 3 * (right[shift] + right[0]) ** 0.5:
        text = f"its labels are probably off by one: {right[0]} are right, and {right[shift]} after adding {shift}"
        yield Finding("loses", text, numbering)
    elif right[0] <= 1.5 * len(said) / sources.classes:
        text = f"only {right[0]} of {len(said)} clean images are labelled correctly"
        yield Finding("warning", text, "Check the model's classes, their order and the scaling of its input.")
    else:
        yield Finding("ok", f"{right[0]} of {len(said)} clean images are labelled correctly")


def _order(trial: Trial, chosen: list[int], first: Result, fewer: Result) -> Iterator[Finding]:
    def answers(result: Result) -> dict[int, int]:
        return dict(zip(result.sources.tolist(), result.labels.tolist(), strict=True))

    def changes(*others: Result) -> int:
        given = answers(first)
        return len({s for other in others for s, label in answers(other).items() if given.get(s, label) != label})

    if not (changed := changes(_job(trial, chosen[::-1]), fewer)):
        yield Finding("ok", "its answers don't depend on the order of the images")
    elif changes(_job(trial, chosen)):
        remedy = "That is allowed. For scores that repeat, seed it from /task.json."
        yield Finding("warning", "its answers change from run to run", remedy)
    else:
        remedy = "Put the model in eval mode, and pair each answer with its own file name. A round shuffles the images."
        yield Finding("warning", f"{changed} answers change with the order or size of the batch", remedy)


def _time(trial: Trial, small: tuple[int, float], large: tuple[int, float], epsilon: int | None) -> Finding:
    size = trial.full_size
    limit = trial.record.settings.limits.for_images(size).seconds
    per_image = max(0, large[1] - small[1]) / max(1, large[0] - small[0])
    seconds, verb = large[1] + per_image * (size - large[0]), "should take about"
    if size > large[0] and SURELY_IN_TIME * limit < seconds < SURELY_LATE * limit:
        result = _job(trial, list(range(size)), epsilon)
        if result.verdict != "ok":
            return _ending(trial, result, size, f" on a full job of {size} images")
        seconds, verb = result.seconds, "took"
    text = f"a full job of {size} images {verb} {seconds:.1f} s, of {limit:g} s"
    return Finding("loses", text, REMEDIES["timeout"]) if seconds > limit else Finding("ok", text)
