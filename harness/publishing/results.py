"""results/ shows one round: the latest that has finished. Any other goes into a folder of its own below it."""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..arena import Arena
from ..common.text import folder_name
from ..common.writing import locked_folder
from ..entries.names import look_up_all
from ..report import sites
from ..report.summary import public_summary
from ..scoring.history import earlier_places
from ..scoring.matches import Matches
from ..scoring.standings import Standings
from ..store import Heading, Store, open_store
from .tables import write_tables

EARLIER_TABLES = ["scores.json", "clean_accuracy.csv", "by_epsilon.csv"] + [
    f"{track}{table}.csv" for track in ("attack", "targeted_attack", "defense") for table in ("", "_teams", "_matchups")
]


def published(headings: list[Heading]) -> Heading:
    """The round that results/ stands for. Until one has finished, it can only say so."""
    return next((heading for heading in reversed(headings) if heading.finished), headings[-1])


def publish(arena: Arena, matches: Matches, standings: Standings, notices: list[str]) -> Path:
    """The tables and all sites, also those of teams that are there already. Returns the folder."""
    with _place_of(arena, matches) as (folder, store):
        summary = public_summary(matches, standings, earlier_places(store, matches.heading))
        if not matches.is_provisional:
            folder.mkdir(parents=True, exist_ok=True)
            write_tables(matches, standings, folder)
        sites.write_public_site(folder / "public", summary)
        teams = {folder_name(team): team for team in _teams(matches)}
        for site in (page.parent for page in folder.glob("teams/*/index.html")):
            sites.write_team_site(site, summary, matches, store.blobs, teams.get(site.name, site.name))
        with_images = arena.settings.report_images
        sites.write_organisers_site(
            folder / "report", summary, matches, store.blobs, notices=notices, with_images=with_images
        )
        if folder == arena.results and matches.heading.finished:  # what was written of it before that
            shutil.rmtree(_own_folder(arena, replace(matches.heading, finished=None)), ignore_errors=True)
    return folder


def publish_for_teams(arena: Arena, matches: Matches, standings: Standings, wanted: Collection[str]) -> list[Path]:
    """Returns each one's site. A team may also be given by a pattern, or by one of its entries."""
    team_of = {player.name: player.team for player in matches.record.players + matches.record.benched}
    team_of |= {team: team for team in _teams(matches)}
    meant = (sorted(look_up_all([name], team_of, "team")) if name not in team_of else [name] for name in wanted)
    teams = list(dict.fromkeys(team_of[name] for names in meant for name in names))
    with _place_of(arena, matches) as (folder, store):
        summary = public_summary(matches, standings, earlier_places(store, matches.heading))
        for team in teams:
            sites.write_team_site(folder / "teams" / folder_name(team), summary, matches, store.blobs, team)
    return [folder / "teams" / folder_name(team) for team in teams]


def refresh_tables(arena: Arena, matches: Matches, standings: Standings) -> None:
    """If this is the round that results/ shows."""
    if not matches.is_provisional:
        with _place_of(arena, matches) as (folder, _):
            if folder == arena.results:
                write_tables(matches, standings, folder)


@contextmanager
def _place_of(arena: Arena, matches: Matches) -> Iterator[tuple[Path, Store]]:
    """The store is asked under the lock, so that a slow command can't put its round over one that ended meanwhile."""
    arena.results.mkdir(exist_ok=True)
    with locked_folder(arena.results), open_store(arena.state) as store:
        _spare_earlier_tables(arena.results)
        heading = matches.heading
        is_published = heading == published(store.rounds.headings() or [heading])
        yield arena.results if is_published else _own_folder(arena, heading), store


def _spare_earlier_tables(results: Path) -> None:
    """Those of a release that kept no rounds follow its rules, and so can't be made again."""
    record, spared = results / "record.json", results / "before-upgrade"
    try:
        is_earlier = "round" not in json.loads(record.read_bytes())
    except FileNotFoundError, ValueError:
        return
    if is_earlier:
        spared.mkdir(exist_ok=True)
        tables = [results / name for name in EARLIER_TABLES if (results / name).exists()]
        for path in [*tables, record]:  # the record last, in case of a kill
            path.replace(spared / path.name)


def _own_folder(arena: Arena, heading: Heading) -> Path:
    name = folder_name(heading.name or str(heading.number)) if heading.finished else f"{heading.number}.unfinished"
    return arena.results / "rounds" / name


def _teams(matches: Matches) -> list[str]:
    return sorted({player.team for player in matches.record.players + matches.record.benched})
