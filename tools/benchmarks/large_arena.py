"""A stored round far larger than one could play here, with random answers, for timing what reads the store."""

from pathlib import Path

import numpy as np

from ...harness.arena import SETTINGS_FILE, open_arena
from ...harness.sampling.sources import current_sources
from ...harness.scoring.matches import Matches
from ...harness.scoring.selection import standings_of
from ...harness.store import Play, Player, Result, Round, Rules, Step, open_store
from ...harness.store.packs import read_pack, write_pack


def write_large_arena(root: Path, attacks: int, defenses: int) -> None:
    """On the 1,000 built-in images, with every team on both sides. Like an archived arena, it has no drop folder."""
    root.mkdir(parents=True)
    (root / SETTINGS_FILE).touch()
    arena, generator = open_arena(root), np.random.default_rng(0)
    players = [Player(name=f"team{n}/attack", team=f"team{n}", kind="attack") for n in range(attacks)]
    players += [Player(name=f"team{n}/defense", team=f"team{n}", kind="defense") for n in range(defenses)]
    with open_store(arena.state, write=True) as store:
        sources = current_sources(arena, store)
        number = store.rounds.begin(Round(rules=Rules(), sources=sources, players=players), None)

        def add(entry: str, step: Step, opponent: str | None, part: int, result: Result) -> None:
            stored = store.results.add(f"{entry} {opponent} {part}", "", result)
            store.rounds.add_play(Play(entry, step, opponent, part, stored))

        pngs = dict(pair for batch in sources.batches for pair in read_pack(store.blobs, batch.pack))
        for attack in players[:attacks]:
            for part, batch in enumerate(sources.batches):
                order = generator.permutation(batch.sources)  # so that no two packs are the same file
                pack = write_pack(store.blobs, ((source, pngs[source]) for source in order.tolist()))
                result = Result("ok", "", 1, 500, pack=pack, sources=order, distances=np.zeros(len(order), np.float32))
                add(attack.name, "perturb", None, part, result)
        truth, strengths = np.array(sources.labels), generator.random(attacks)
        for defense in players[attacks:]:
            weakness = generator.random()
            for opponent, strength in zip([None, *(p.name for p in players[:attacks])], [0, *strengths], strict=True):
                order = generator.permutation(len(truth))
                said = (truth[order] + (generator.random(len(truth)) < 0.05 + weakness * strength)) % sources.classes
                result = Result("ok", "", 1, 500, sources=order, labels=said)
                add(defense.name, "matchup" if opponent else "clean", opponent, 0, result)
        store.rounds.finish(number, standings_of(Matches.read(store, store.rounds.headings()[-1])).places())
        store.commit()
