"""The stored round, and how it differs from what is in the arena now."""

from dataclasses import dataclass

from ..arena import Arena
from ..entries.discovery import Found, discover
from ..entries.entry import read_contents
from ..entries.roster import is_excluded, split_roster
from ..errors import ArenaError, HarnessError, InvalidEntry
from ..files import some_of
from ..rounds.dealing import current_sources
from ..rounds.runtime import runtime_digest
from ..rounds.training_set import current_training_set
from ..store import CLEAN, Blobs, Round, Store, open_store
from .matches import Matches
from .verdicts import is_waiting

# These change no job, so they need no run to take effect.
ABOUT_SCORING = {"count_own_team", "exclude", "entries_per_team", "rank_baselines"}


@dataclass(frozen=True)
class Snapshot:
    matches: Matches | None  # None before the first run
    new_entries: list[str]
    notices: list[str]
    blobs: Blobs

    def require_matches(self) -> Matches:
        if self.matches is None:
            raise ArenaError("results are missing: no round has been run here. Start one with `advarena run`.")
        return self.matches


def take_snapshot(arena: Arena) -> Snapshot:
    """Reads only. Entries that were removed are left out; stale ones stay until the next run."""
    with open_store(arena.state) as store:
        record, plays = store.latest_round()
        # Without its drop folder, as in an archived arena, a round is shown whole.
        found = {item.name: item for item in discover(arena.submissions)} if arena.submissions.is_dir() else None
        if record is None:
            return Snapshot(None, list(found or ()), [], store.blobs)

        notices = [f"Results are stale: {cause}." for cause in _stale_causes(arena, store, record, found)]
        known = [*record.players, *record.benched]
        if removed := set() if found is None else {player.name for player in known} - found.keys():
            notices.append(f"Left out, as they are no longer in the drop folder: {some_of(sorted(removed))}.")
        known = [player for player in known if player.name not in removed]
        settings = record.settings.model_copy(update=arena.settings.model_dump(include=ABOUT_SCORING))
        playing, benched = split_roster(known, settings)
        ran = {player.name for player in record.players}
        players = [player for player in playing if player.name in ran]
        names = {player.name for player in players}
        roster = {"players": players, "benched": [player for player in known if player.name in benched]}
        matches = Matches(
            record.model_copy(update={"settings": settings, **roster}),
            [
                play
                for play in plays
                if play.entry in names and (play.opponent in names or play.opponent in ("", CLEAN))
            ],
            benched,
        )
        new = [
            name
            for name in found or ()
            if name not in names and name not in benched and not is_excluded(name, settings)
        ]
        if missing := new + [player.name for player in players if is_waiting(matches, player)]:
            notices.append(f"Results are missing for {some_of(missing)}. `advarena run` completes them.")
        return Snapshot(matches, new, notices, store.blobs)


def _stale_causes(arena: Arena, store: Store, record: Round, found: dict[str, Found] | None) -> list[str]:
    causes = []
    if found is None:
        causes.append(f"the drop folder {arena.submissions} is gone")
    elif changed := [p.name for p in record.players if p.name in found and _digest(found[p.name], store) != p.digest]:
        causes.append(f"{some_of(changed)} changed since the last run")
    try:
        if current_sources(arena, store) != record.sources:
            causes.append("the dataset or its settings changed since the last run")
        elif current_training_set(arena, store, record.sources) != record.training_set:
            causes.append("the training set changed since the last run")
    except (ArenaError, HarnessError, OSError) as error:
        causes.append(f"the dataset can't be read any more ({error})")
    if (arena.settings.limits, arena.settings.seed) != (record.settings.limits, record.settings.seed):
        causes.append("the limits or the seed changed since the last run")
    if (arena.settings.sandbox, arena.settings.docker) != (record.settings.sandbox, record.settings.docker):
        causes.append("the sandbox or its images changed since the last run")
    if runtime_digest() != record.runtime:
        causes.append("the installed libraries changed since the last run")
    return causes


def _digest(found: Found, store: Store) -> str | None:
    try:
        return read_contents(found, store)[1]
    except (InvalidEntry, HarnessError, OSError):
        return None
