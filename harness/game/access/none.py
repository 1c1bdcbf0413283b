"""No access, as in 2017: an attack makes its images alone, and then each defense labels them."""

from bisect import bisect_left
from collections.abc import Sequence

from ...common.hashing import digest
from ...store import Result, Sources, Step
from ..tracks import Track
from .assignment import Assignment, ImageSet


def first_jobs(track: Track, sources: Sources) -> list[Assignment]:
    if not track.is_attack:
        return _labelling("clean", _untouched(sources), sources)
    return [
        Assignment(
            "perturb",
            part,
            ImageSet([batch.pack], batch.sources, batch.pack),
            batch.epsilon,
            [sources.targets[source] for source in batch.sources] if track.is_targeted else None,
        )
        for part, batch in enumerate(sources.batches)
    ]


def plays_on(track: Track, first_results: Sequence[Result]) -> bool:
    """A defense that is too slow for the clean images would take its whole limit against every attack."""
    is_too_slow = not track.is_attack and any(result.verdict == "timeout" for result in first_results)
    return not is_too_slow and any(len(result.sources) for result in first_results)


def matchup_jobs(attack_results: Sequence[Result], sources: Sources) -> list[Assignment]:
    packs = {result.pack: sorted(result.sources.tolist()) for result in attack_results if result.pack}
    return _labelling("matchup", packs, sources)


def most_matchup_jobs(sources: Sources) -> list[Assignment]:
    return _labelling("matchup", _untouched(sources), sources)


def _untouched(sources: Sources) -> dict[str, list[int]]:
    return {batch.pack: batch.sources for batch in sources.batches}


def _labelling(step: Step, packs: dict[str, list[int]], sources: Sources) -> list[Assignment]:
    """Each part is in an order of its own, which tells nothing of source or epsilon. A pack's sources must rise."""
    jobs = []
    for part, (start, stop) in enumerate(sources.parts):
        cut = {pack: held[bisect_left(held, start) : bisect_left(held, stop)] for pack, held in packs.items()}
        if used := [pack for pack, inside in cut.items() if inside]:
            members = sorted(source for pack in used for source in cut[pack])
            key = digest(sources.secret, used, start, stop)
            jobs.append(Assignment(step, part, ImageSet(used, members, key, is_shuffled=True)))
    return jobs
