"""How an entry does against a few quick baselines, beside how others do. Each runs in a sandbox, and sees no label."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..arena import Arena
from ..common.errors import HarnessError, InvalidEntry
from ..common.hashing import shuffled
from ..entries import discover
from ..entries.discovery import BASELINES, METADATA, Found
from ..entries.entry import read_contents
from ..entries.metadata import parse_kind, read_keys
from ..entries.roster import is_excluded
from ..game.outcomes import CLEAN, CORRECT, HIT_TARGET, UNANSWERED, Outcomes, outcomes_of
from ..runtime.library import package_folder
from ..store import Epsilon, Kind
from ..store.packs import read_pack, write_pack
from .finding import Finding, ending
from .labels import PREPROCESSING
from .trial import Run, Trial

# Of the baselines that we ship. The others hold many models, or use their whole time limit.
QUICK = ("plain", "adversarially-trained", "noise", "fgsm", "targeted-step", "targeted-iterative")
NOISE = f"{BASELINES}/noise"
OF_EACH_KIND = 2
MOST_IMAGES = 250  # so that all the sets together are no more than a round's job may hold

Pngs = dict[int, bytes]  # by source


def quick_baselines(arena: Arena) -> list[Found]:
    """The quick ones of ours, then the organiser's own."""
    found = discover(arena.submissions) if (arena.submissions / BASELINES).is_dir() else []
    baselines = {
        item.name.removeprefix(f"{BASELINES}/"): item for item in found if item.name.startswith(f"{BASELINES}/")
    }
    shipped = package_folder("submissions") / BASELINES
    names = [
        *(name for name in QUICK if name in baselines),
        *(n for n in baselines if not (shipped / n / METADATA).exists()),
    ]
    return [baselines[name] for name in names if not is_excluded(baselines[name].name, arena.settings)]


def strength_findings(
    trial: Trial, first: Run, baselines: Sequence[Found], notify: Callable[[str], None]
) -> Iterator[Finding]:
    assert trial.entry
    bout = Bout(trial, first.chosen[:MOST_IMAGES], max(trial.record.sources.epsilons), baselines, notify)
    yield from _of_attack(bout, trial.entry.kind, first) if trial.track.is_attack else _of_defense(bout)


@dataclass(frozen=True)
class Bout:
    trial: Trial
    chosen: list[int]
    epsilon: Epsilon
    baselines: Sequence[Found]
    notify: Callable[[str], None]

    def of_kind(self, kind: Kind) -> list[Found]:
        alike: list[Found] = []
        for found in self.baselines:
            with suppress(InvalidEntry, HarnessError):
                store = self.trial.store
                if (
                    len(alike) < OF_EACH_KIND
                    and parse_kind(read_keys(read_contents(found, store)[0], store.blobs)) == kind
                ):
                    alike.append(found)
        return alike

    def image_sets(self, kind: Kind) -> dict[str, Pngs]:
        """The untouched images, and those of each baseline of this kind."""
        runs = self._tried(kind, lambda attack: attack.run(self.chosen, self.epsilon))
        return {CLEAN: self.trial.pngs(self.chosen)} | {name: self.pngs_of(run) for name, run in runs.items()}

    def pngs_of(self, run: Run) -> Pngs:
        assert run.result.pack
        return dict(read_pack(self.trial.store.blobs, run.result.pack))

    def labelling(self, sets: dict[str, Pngs]) -> Callable[[Trial], Run]:
        """One job labels all the sets, so that a defense loads its models once."""
        pngs = [pngs[source] for pngs in sets.values() for source in self.chosen]
        pack = write_pack(self.trial.store.blobs, enumerate(pngs))
        return lambda defense: defense.run(shuffled(pack, len(pngs)), pack=pack)

    def outcomes(self, sets: dict[str, Pngs], run: Run, *, is_targeted: bool = False) -> dict[str, Outcomes]:
        sources, said = self.trial.record.sources, np.full(len(run.chosen), UNANSWERED)
        said[run.result.sources] = run.result.labels
        truth, targets = np.array(sources.labels)[self.chosen], np.array(sources.targets)[self.chosen]
        table = outcomes_of(
            said.reshape(len(sets), -1), np.ones(len(truth), bool), truth, targets if is_targeted else None
        )
        return dict(zip(sets, table, strict=True))

    def defended(self, sets: dict[str, Pngs], *, is_targeted: bool = False) -> dict[str, dict[str, Outcomes]]:
        """By baseline defense, then by set."""
        runs = self._tried("defense", self.labelling(sets))
        return {name: self.outcomes(sets, run, is_targeted=is_targeted) for name, run in runs.items()}

    def _tried(self, kind: Kind, job: Callable[[Trial], Run]) -> dict[str, Run]:
        """A baseline's failure is not the entry's."""
        runs = {}
        for found in self.of_kind(kind):
            try:
                baseline = self.trial.beside(found)
                run = job(baseline) if baseline.entry else None
                cause = run.result.detail if run else baseline.player.detail
            except HarnessError as error:
                run, cause = None, str(error)
            if run and run.result.verdict == "ok":
                runs[found.name] = run
            else:
                self.notify(f"{found.name} is left out of the comparison: {cause}")
        return runs


def _of_attack(bout: Bout, kind: Kind, first: Run) -> Iterator[Finding]:
    if not bout.of_kind("defense"):
        bout.notify(f"Its strength is not measured: there is no defense under {BASELINES}/ for these images.")
        return
    is_targeted = bout.trial.track.is_targeted
    sets = {"": bout.pngs_of(first)} | bout.image_sets(kind)
    is_weak = []
    for defense, outcomes in bout.defended(sets, is_targeted=is_targeted).items():
        wins = {
            name: int((one == HIT_TARGET if is_targeted else one != CORRECT).sum()) for name, one in outcomes.items()
        }
        own = wins.pop("")
        deed = f"makes {defense} give the target for" if is_targeted else f"fools {defense} on"
        yield Finding("note", f"at epsilon {bout.epsilon} it {deed} {own} of {len(bout.chosen)} images{_beside(wins)}")
        for_free = max(wins[CLEAN], wins.get(NOISE, 0))
        is_weak.append(own <= for_free + for_free**0.5 and for_free < 0.75 * len(bout.chosen))
    if is_weak and all(is_weak):
        aim = "down the loss of the target" if is_targeted else "up the loss of the class that its model predicts"
        remedy = (
            f"Check that it steps {aim}, and that its model suits these images. Attacking several transfers better."
        )
        yield Finding("warning", "against these baselines it does little or no better than noise", remedy)


def _of_defense(bout: Bout) -> Iterator[Finding]:
    if not (bout.of_kind("attack") or bout.of_kind("defense")):
        bout.notify(f"Its strength is not measured: there is no entry under {BASELINES}/ for these images.")
        return
    sets = bout.image_sets("attack")
    run = bout.labelling(sets)(bout.trial)
    if run.result.verdict != "ok":
        yield ending(bout.trial, run, " on the baselines' images")
        return
    own, others = bout.outcomes(sets, run), bout.defended(sets)
    for name in sets:
        right = int((own[name] == CORRECT).sum())
        theirs = {defense: int((outcomes[name] == CORRECT).sum()) for defense, outcomes in others.items()}
        where = "on clean images" if name == CLEAN else f"against {name} at epsilon {bout.epsilon}"
        yield Finding("note", f"{where} it is right on {right} of {len(bout.chosen)}{_beside(theirs)}")
        if name == CLEAN and theirs and right < (least := min(theirs.values())) - 1.5 * least**0.5:
            yield Finding("warning", "on clean images it is far behind these baselines", PREPROCESSING)


def _beside(counts: dict[str, int]) -> str:
    listed = ", ".join(f"{name.removeprefix(f'{BASELINES}/')} {count}" for name, count in counts.items())
    return f" ({listed})" if listed else ""
