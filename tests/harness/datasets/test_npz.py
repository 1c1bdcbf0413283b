import numpy as np
import pytest

from advarena.harness.common.errors import ArenaError
from advarena.harness.datasets import zipped_arrays
from tests.harness.datasets.test_datasets import load

PIXELS = np.random.default_rng(0).integers(256, size=(40, 5, 4, 3), dtype=np.uint8)
LABELS = np.arange(40) % 2 + 1


@pytest.mark.parametrize("most_checked", [0, 2**30])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, lambda x: x.astype(">i2"), lambda x: x.transpose(0, 3, 1, 2) / 255]
)
def test_any_rows_are_those_that_numpy_reads(tmp_path, monkeypatch, most_checked, save, form):
    monkeypatch.setattr(zipped_arrays, "BLOCK_BYTES", 400)
    monkeypatch.setattr(zipped_arrays, "MOST_CHECKED_BYTES", most_checked)
    save(tmp_path / "set.npz", labels=LABELS, images=form(PIXELS))
    dataset = load(tmp_path, "set.npz")
    for rows in ([39, 0, 6, 6, 5], [17], range(40)):
        assert (dataset.pixels(rows) == PIXELS[rows]).all()
    assert dataset.notes == []


def test_damage_outside_the_sample_is_noticed(tmp_path):
    np.savez(path := tmp_path / "set.npz", images=np.tile(PIXELS, (1, 4, 1, 1)), labels=LABELS)
    content = bytearray(path.read_bytes())
    content[9000] ^= 1
    path.write_bytes(content)
    with pytest.raises(ArenaError, match="CRC"):
        load(tmp_path, "set.npz").pixels([0])


@pytest.mark.parametrize("kind", [str, bytes])
def test_it_carries_its_classes(tmp_path, kind):
    names = ["ant", "bee", "cat", "dog"]
    np.savez(tmp_path / "set.npz", images=PIXELS, labels=LABELS, class_names=np.array(names, kind), first_label=1)
    dataset = load(tmp_path, "set.npz")
    assert (dataset.class_names, dataset.first_label, dataset.first_label_is_guessed) == (names, 1, False)
    assert load(tmp_path, "set.npz", class_names=list("ABCD")).class_names == list("ABCD")
    with pytest.raises(ArenaError, match=r"2 classes that .*\n  ant is 1, not 2\n  bee is 2, not 1"):
        load(tmp_path, "set.npz", class_names=["bee", "ant", "cat", "dog"])


def test_pickled_names_are_not_run(tmp_path):
    np.savez(tmp_path / "set.npz", images=PIXELS, labels=LABELS, class_names=np.array(["a", "b"], object))
    dataset = load(tmp_path, "set.npz")
    assert dataset.class_names is None and "pickled" in dataset.notes[0] and dataset.first_label_is_guessed


def test_bad_labels_are_all_named(tmp_path):
    np.savez(tmp_path / "set.npz", images=PIXELS[:4], labels=[0, np.nan, 1, 0.5])
    with pytest.raises(ArenaError, match=r"2 values .*\n  labels\[1\] is nan\n  labels\[3\] is 0.5"):
        load(tmp_path, "set.npz")
    np.savez(tmp_path / "set.npz", images=PIXELS[:4], labels=[0, -1, 1, -1], targets=[0, 1, 1, 1])
    with pytest.raises(ArenaError, match=r"(?s)2 images whose target.*2 numbers for no class"):
        load(tmp_path, "set.npz", first_label=0)
