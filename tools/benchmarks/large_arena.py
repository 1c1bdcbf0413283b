"""A stored round far larger than one could play here, with random answers, for timing what reads the store."""

from pathlib import Path

import numpy as np

from ...harness.arena import SETTINGS_FILE, open_arena
from ...harness.rounds.dealing import current_sources
from ...harness.rounds.runtime import runtime_digest
from ...harness.store import CLEAN, Player, Result, Round, open_store
from ...harness.store.packs import read_pack, write_pack

LIMITS = {"seconds": "500 (watchdog)"}


def write_large_arena(root: Path, attacks: int, defenses: int) -> None:
    """On the 1,000 built-in images. It has no drop folder, as an archived arena has none."""
    root.mkdir(parents=True)
    (root / SETTINGS_FILE).touch()
    arena, generator = open_arena(root), np.random.default_rng(0)
    players = [Player(name=f"team{n}/attack", team=f"team{n}", kind="attack") for n in range(attacks)]
    players += [Player(name=f"team{n}/defense", team=f"team{n}", kind="defense") for n in range(defenses)]
    with open_store(arena.state, write=True) as store:
        sources = current_sources(arena, store)
        store.begin_round(Round(settings=arena.settings, sources=sources, players=players, runtime=runtime_digest()))

        def add(entry: str, opponent: str, part: int, result: Result) -> None:
            store.publish(key := f"{entry} {opponent} {part}", result)
            store.add_play(entry, opponent, part, key)

        pngs = dict(pair for batch in sources.batches for pair in read_pack(store.blobs, batch.pack))
        for attack in players[:attacks]:
            for part, batch in enumerate(sources.batches):
                order = generator.permutation(batch.sources)  # so that no two packs are the same file
                pack = write_pack(store.blobs, ((source, pngs[source]) for source in order.tolist()))
                add(attack.name, "", part, Result("ok", "", 1, LIMITS, pack=pack, sources=order, distances=0 * order))
        truth, strengths = np.array(sources.labels), generator.random(attacks)
        for defense in players[attacks:]:
            weakness = generator.random()
            for opponent, strength in zip([CLEAN, *(p.name for p in players[:attacks])], [0, *strengths], strict=True):
                order = generator.permutation(len(truth))
                said = (truth[order] + (generator.random(len(truth)) < 0.05 + weakness * strength)) % sources.classes
                add(defense.name, opponent, 0, Result("ok", "", 1, LIMITS, sources=order, labels=said))
        store.commit()
