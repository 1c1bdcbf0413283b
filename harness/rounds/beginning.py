"""From an arena as it is now to a round that is ready to be played."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import metadata

from ..arena import Arena
from ..common.errors import ArenaError
from ..common.files import some_of
from ..common.hashing import digest
from ..datasets.public import is_public
from ..entries import Entry, discover, read_entry
from ..entries.discovery import Found
from ..entries.names import look_up_all
from ..entries.roster import check_exclusions, is_excluded, split_roster
from ..runtime.installed import Installed
from ..sampling.sources import current_sources
from ..sampling.training_set import current_training_set
from ..sandbox.gpus import share_for
from ..scheduling.machines import Machines, Notify
from ..scheduling.plan import Plan
from ..scheduling.schedule import Schedule
from ..store import Heading, Player, Round, Rules, Sources, Store
from .changes import changes, recorded_settings
from .naming import check_name


@dataclass(frozen=True)
class Wishes:
    """What the organiser asks of one run."""

    name: str | None = None
    rejudge: Collection[str] = ()
    arrived: Collection[str] | None = None  # other entries are left for a later run
    gpu: float | None = None  # where limits.gpu is unset


def begin(
    arena: Arena, store: Store, wishes: Wishes, machines: Machines, notify: Notify
) -> tuple[Schedule, Heading | None]:
    """The new round is in the store, uncommitted. With it comes the finished round that it merely repeats, if any."""
    if store.repairs:
        notify(store.repairs)
    if wishes.name is not None:
        check_name(wishes.name)
    found = discover(arena.submissions)
    names = [item.name for item in found]
    check_exclusions(names, arena.settings, notify)
    look_up_all(arena.settings.panel, names, "entry for the panel")  # a slip of the pen would change every score
    again = look_up_all(wishes.rejudge, names, "entry")
    installed = Installed()
    sources = current_sources(arena, store, notify)
    share = arena.settings.limits.gpu
    gpus = machines.gpus(share_for(wishes.gpu if share is None else share, sources.shape, len(sources.ids)))
    record, entries = _read_arena(arena, store, sources, found, wishes.arrived, installed, bool(gpus), notify)
    store.commit()

    headings, name = store.rounds.headings(), wishes.name
    before = store.rounds.record(headings[-1].number) if headings else None
    if before:
        digests = {player.digest for player in record.players if player.name in again}
        again |= {player.name for player in before.players if player.digest in digests}  # it may have been renamed
        store.results.uncache(store.rounds.result_rows(headings[-1].number, again))
        if not headings[-1].finished and before == record:  # a run that goes on where another stopped
            name = name or headings[-1].name
    number = store.rounds.begin(record, name)
    conditions = digest(installed.digest, arena.settings.limits.log)
    schedule = Schedule(Plan(record, arena.settings.limits, entries), store, conditions, gpus)

    finished = [heading for heading in headings if heading.finished]
    repeated = None
    if finished and not schedule.queue and name in (None, finished[-1].name):
        repeated = finished[-1] if store.rounds.is_repeat(number, finished[-1].number) else None
    if name and not repeated and (taken := next((heading for heading in finished if heading.name == name), None)):
        raise ArenaError(f"{taken.title} has that name, and a finished round never changes; choose another name")
    if before and schedule.queue and (causes := _causes(before, record, installed, schedule)):
        notify(f"Since round {headings[-1].number}: {'; '.join(causes)}.")
    return schedule, repeated


def _read_arena(
    arena: Arena,
    store: Store,
    sources: Sources,
    found: list[Found],
    arrived: Collection[str] | None,
    installed: Installed,
    has_gpu: bool,
    notify: Notify,
) -> tuple[Round, list[Entry]]:
    settings = arena.settings
    notify(_describe(sources, public=is_public(settings.dataset, arena.root)))
    training_set = current_training_set(arena, store, sources, notify)
    late = [item for item in found if arrived is not None and item.name not in arrived]
    read = [
        (Player(name=item.name, team=item.team), None)
        if is_excluded(item.name, settings)
        else read_entry(item, store, settings, installed, has_gpu)
        for item in found
        if arrived is None or item.name in arrived
    ]
    playing, benched = split_roster((player for player, _ in read), settings)
    benched += [Player(name=item.name, team=item.team, detail="its files were still arriving") for item in late]
    names = {player.name for player in playing}
    entries = [entry for _, entry in read if entry and entry.name in names]
    record = Round(
        rules=Rules(**settings.model_dump(include=set(Rules.model_fields))),
        sources=sources,
        players=playing,
        benched=benched,
        training_set=training_set,
        settings=recorded_settings(settings),
        packages=installed.versions_of({name for entry in entries for name in entry.installed}),
        has_gpu=has_gpu,
        advarena=metadata.version("advarena"),
    )
    return record, entries


def _causes(before: Round, now: Round, installed: Installed, schedule: Schedule) -> list[str]:
    known = {player.name for player in before.players}
    causes = changes(before, now, installed)
    if new := [player.name for player in now.players if player.name not in known]:
        causes.append(f"{some_of(new)} joined")
    if schedule.retried:
        causes.append("jobs that failed get another try, as the installed packages or limits.log changed")
    return causes


def _describe(sources: Sources, *, public: bool) -> str:
    height, width, channels = sources.shape
    return (
        f"{sources.dataset}: {len(sources.ids):,} {'grey' if channels == 1 else 'RGB'} images of {width} x {height}, "
        f"labels {sources.first_label} to {sources.first_label + sources.classes - 1}."
        + ("\nThis set is public, so it is for practice only: an entry can look its labels up." if public else "")
    )
