"""Everything that would cost an entry points, each with its remedy."""

import re
from collections.abc import Callable, Iterator, Sequence

from ..entries.discovery import Found
from ..scoring.advice import advise
from .finding import Finding, ending
from .labels import label_findings, most_alike, order_finding
from .pixels import pixel_findings
from .strength import strength_findings
from .trial import Run, Trial

SURELY_IN_TIME, SURELY_LATE = 0.7, 3.0  # shares of the limit; a projection between them is settled by a full job
KIT_MISTAKE = re.compile(r"^advarena kit: (it returns .{1,100}?)\. (.{1,300})$", re.MULTILINE)
NUMPY_CAST = "invalid value encountered in cast"


def findings(
    trial: Trial, images: int, baselines: Sequence[Found] | None, notify: Callable[[str], None]
) -> Iterator[Finding]:
    """Its strength is measured if it works, and `baselines` are given."""
    player, sources = trial.player, trial.record.sources
    if player.verdict == "harness_error":
        raise trial.our_fault(player.detail)
    if player.verdict:
        yield Finding("loses", f"it can't be started: {player.detail}", advise(player, player.verdict, player.detail))
        return
    if player.detail:
        yield Finding("note", player.detail)
    chosen = list(range(min(images, trial.full_size)))
    first = trial.run(chosen, max(sources.epsilons) if trial.track.is_attack else None)
    works = first.result.verdict == "ok"
    for finding in _problems(trial, first):
        works &= finding.level != "loses"
        yield finding
    if works and baselines is not None:
        yield from strength_findings(trial, first, baselines, notify)


def _problems(trial: Trial, first: Run) -> Iterator[Finding]:
    yield ending(trial, first)
    if not len(first.result.sources):
        return
    chosen, sources, is_defense = first.chosen, trial.record.sources, not trial.track.is_attack
    few = len(chosen) // 4 | 1  # an odd number, since an attack may deliver any
    # An attack gets the other epsilon, which some treat apart.
    second = trial.run(most_alike(first, few)) if is_defense else trial.run(chosen[:few], min(sources.epsilons))
    if first.result.verdict == "ok" != second.result.verdict:
        yield ending(trial, second, "" if is_defense else f" at epsilon {second.epsilon}")
    yield from (mistakes := _logged_mistakes(first) or _logged_mistakes(second))
    if not is_defense:
        yield from pixel_findings(trial, [first, second], is_explained=bool(mistakes))
    elif not mistakes:
        yield from _answers(trial, first, second)
    if first.result.verdict != "timeout":
        yield _time(trial, second, first)


def _logged_mistakes(run: Run) -> list[Finding]:
    """Those that no longer show in 8-bit pixels or a label."""
    found = [Finding("loses", text, remedy) for text, remedy in KIT_MISTAKE.findall(run.log)[-3:]]
    if not found and NUMPY_CAST in run.log and run.result.clipped:
        remedy = "Look for a division by a zero norm or log(0), and replace NaN by the clean pixel before saving."
        return [Finding("loses", "it turns NaN or infinite values into pixels", remedy)]
    return found


def _answers(trial: Trial, first: Run, fewer: Run) -> Iterator[Finding]:
    yield from label_findings(trial.record.sources, first)
    if len(first.chosen) > 1:
        alone = trial.run(first.chosen[-1:])
        if fewer.result.verdict == "ok" != alone.result.verdict:  # as where a rival delivers one, or one is left over
            yield ending(trial, alone, " on a single image", at_worst="warning")
        yield order_finding(trial, first, [fewer, alone])


def _time(trial: Trial, small: Run, large: Run) -> Finding:
    size, count = trial.full_size, len(large.chosen)
    limit = trial.settings.limits.for_images(size).seconds
    per_image = max(0, large.result.seconds - small.result.seconds) / max(1, count - len(small.chosen))
    seconds, verb = large.result.seconds + per_image * (size - count), "should take about"
    if size > count and SURELY_IN_TIME * limit < seconds < SURELY_LATE * limit:
        full = trial.run(list(range(size)), large.epsilon)
        if full.result.verdict != "ok":
            return ending(trial, full, f" on a full job of {size} images")
        seconds, verb = full.result.seconds, "took"
    text = f"a full job of {size} images {verb} {seconds:.1f} s, of {limit:g} s"
    return Finding("loses", text, advise(trial.player, "timeout")) if seconds > limit else Finding("ok", text)
