"""Where the entries ended in the rounds that are kept."""

from ..store import Heading, Place, Store
from .matches import Matches
from .selection import standings_of

History = list[tuple[Heading, list[Place]]]

MOST_UNNAMED = 12  # `run --watch` makes a round for every entry that arrives


def places_in(store: Store, heading: Heading) -> list[Place]:
    """A round from before rounds were kept has none noted."""
    noted = store.rounds.places(heading.number)
    return standings_of(Matches.read(store, heading)).places() if noted is None else noted


def earlier_places(store: Store, shown: Heading) -> History:
    """Of the named rounds before this one, and of the latest others."""
    with store.at_one_moment():
        earlier = [heading for heading in store.rounds.headings() if heading.number < shown.number]
        latest = earlier[-MOST_UNNAMED:]
        return [(heading, places_in(store, heading)) for heading in earlier if heading.name or heading in latest]
