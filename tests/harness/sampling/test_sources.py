import os
import shutil
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from advarena.harness.arena import open_arena
from advarena.harness.arena.settings import Settings
from advarena.harness.common.errors import ArenaError
from advarena.harness.datasets import load_dataset
from advarena.harness.sampling.sources import current_sources, deal
from advarena.harness.sampling.training_set import current_training_set
from advarena.harness.store import Blobs, open_store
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


@pytest.mark.parametrize(("placeholders", "images"), [(range(0, 300, 2), None), (range(0, 300, 10), 100)])
def test_every_placeholder_is_counted_however_many_and_wherever(tmp_path, monkeypatch, placeholders, images):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    np.savez(tmp_path / "set.npz", images=PIXELS * ~np.isin(range(300), placeholders)[:, None, None], labels=LABELS)
    settings = Settings(dataset="set.npz", images=images)
    with pytest.raises(ArenaError, match=rf"(?s)has {len(placeholders)} images whose.*take out every image"):
        deal(load_dataset(settings, tmp_path), settings, Blobs(tmp_path, None))


@pytest.mark.parametrize(("save", "images"), [(np.savez, 10), (np.savez_compressed, 10), (np.savez, None)])
def test_memory_does_not_follow_the_set(tmp_path, monkeypatch, save, images):
    monkeypatch.setattr("advarena.harness.sampling.spool.IN_MEMORY_BYTES", 2**20)
    pixels = np.zeros((200, 400, 400), np.uint8)
    pixels[:, 0, 0] = range(200)
    save(tmp_path / "set.npz", images=pixels, labels=LABELS[:200])
    settings = Settings(dataset="set.npz", images=images, batch_size=10)
    tracemalloc.start()
    try:
        deal(load_dataset(settings, tmp_path), settings, Blobs(tmp_path, None))
        assert tracemalloc.get_traced_memory()[1] < pixels.nbytes / 3
    finally:
        tracemalloc.stop()


def test_a_reader_decodes_nothing_after_a_move_but_sees_an_edit(tmp_path, monkeypatch):
    def current(root, dataset, *, write=False, trains=True):
        (root / "arena.toml").write_text(f'dataset = "{dataset}"\ntraining_set = "train.npz"')
        arena = open_arena(root)
        with open_store(arena.state, write=write) as store:
            sources = current_sources(arena, store)
            training_set = trains and current_training_set(arena, store, sources)
            store.commit()
        return sources.secret, training_set

    (old := tmp_path / "old").mkdir()
    np.savez(old / "set.npz", images=PIXELS[:200], labels=LABELS[:200])
    np.savez(old / "train.npz", images=PIXELS[200:], labels=LABELS[:100])
    before = current(old, "set.npz", write=True)
    new = old.rename(tmp_path / "new")
    path = (new / "set.npz").rename(new / "moved.npz")
    with monkeypatch.context() as patch:
        patch.delattr("advarena.harness.datasets.pictures.Pictures.each")
        assert current(new, "moved.npz") == before

    status = path.stat()
    np.savez(path, images=PIXELS[:200][::-1], labels=LABELS[:200])
    os.utime(path, ns=(0, status.st_mtime_ns + 10**9))
    assert current(new, "moved.npz", trains=False)[0] != before[0]
    os.utime(path, ns=(0, status.st_mtime_ns))
    assert current(new, "moved.npz", write=True) != before
