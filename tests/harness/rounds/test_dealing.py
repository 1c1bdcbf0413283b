import shutil
from collections import Counter

import numpy as np

from advarena.harness.datasets import load_dataset
from advarena.harness.rounds.dealing import deal
from advarena.harness.settings import Settings
from advarena.harness.store import Blobs
from tests.arenas import advarena

PIXELS = np.random.default_rng(0).integers(256, size=(300, 2, 2), dtype=np.uint8)
LABELS = np.arange(300) // 100 + 1


def dealt(folder, images=PIXELS, labels=LABELS, **settings):
    np.savez(folder / "set.npz", images=images, labels=labels)
    settings = Settings(dataset="set.npz", **settings)
    return deal(load_dataset(settings, folder), settings, Blobs(folder, None))[0]


def test_drawn_targets_cover_the_wrong_classes_only(tmp_path):
    sources = dealt(tmp_path)
    assert set(zip(sources.labels, sources.targets, strict=True)) == {(1, 2), (1, 3), (2, 1), (2, 3), (3, 1), (3, 2)}


def test_epsilons_are_dealt_evenly_and_a_batch_has_one(tmp_path):
    sources = dealt(tmp_path, epsilons=[2, 4, 8, 16], batch_size=50)
    assert Counter(sources.epsilons) == {2: 75, 4: 75, 8: 75, 16: 75}
    assert sorted(source for batch in sources.batches for source in batch.sources) == list(range(300))
    for batch in sources.batches:
        assert len(batch.sources) <= 50 and {sources.epsilons[source] for source in batch.sources} == {batch.epsilon}


def test_the_shuffle_needs_the_seed_the_labels_and_the_pixels(tmp_path):
    ids = dealt(tmp_path).ids
    assert ids == dealt(tmp_path).ids
    for change in ({"seed": 1}, {"labels": LABELS[::-1]}, {"images": PIXELS[::-1]}):
        assert dealt(tmp_path, **change).ids != ids


def test_a_sample_is_spread_over_a_sorted_set(tmp_path):
    np.savez(tmp_path / "set.npz", images=PIXELS, labels=LABELS)
    settings = Settings(dataset="set.npz", images=30)
    sources, _ = deal(load_dataset(settings, tmp_path), settings, Blobs(tmp_path, None))
    assert len(set(sources.ids)) == 30 and set(sources.labels) == {1, 2, 3}
    assert sources.labels == [LABELS[int(name)] for name in sources.ids]


def test_a_duplicate_picture_changes_nothing_unless_its_label_differs(arena):
    arena.attack("push")
    arena.defense("plain")
    arena.run()
    before, table = arena.inspect(), arena.data / "labels.csv"
    shutil.copy(arena.data / "i5.png", arena.data / "i5 (1).png")
    table.write_text(table.read_text() + "\ni5 (1),1,2")
    for _ in range(2):
        assert "duplicate pictures: i5 (1) (of i5)" in advarena("run", arena.root).stderr
    assert arena.inspect() == before
    table.write_text(table.read_text().replace("(1),1,2", "(1),3,2"))
    assert "i5 and i5 (1) are the same picture" in advarena("run", arena.root, code=1).stderr


def test_a_set_that_was_repeated_on_purpose_plays_whole(tmp_path):
    assert len(dealt(tmp_path, PIXELS[np.arange(300) % 10]).ids) == 300
