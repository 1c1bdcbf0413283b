"""No picture is dropped, and no class renumbered, in silence."""

import os
import re
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from advarena.harness.arena.settings import Settings
from advarena.harness.common.errors import ArenaError
from advarena.harness.datasets import load_dataset
from tests.harness.datasets.test_datasets import load


def lay_out(root, *names):
    """Names that end in a slash are folders, and .txt and .mp4 files hold text. Each picture has its own grey."""
    for number, name in enumerate(names):
        path = root / "set" / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if name.endswith((".txt", ".mp4")):
            path.write_text("BM is how this text begins")
        elif not name.endswith("/"):
            Image.new("L", (4, 4), number).save(path, "PNG")
    return root


def labels(dataset):
    return dict(zip(dataset.listing.ids, dataset.listing.labels, strict=True))


def refusal(root, rows=None, **settings):
    with pytest.raises(ArenaError) as caught:
        dataset = load(root, **settings)
        dataset.pixels(rows or range(len(dataset.listing.ids)))
    return str(caught.value)


def test_pictures_count_at_any_depth_and_under_any_name(tmp_path):
    names = ["bird/2024/may/a.png", "cat/b.jpe", "cat/c", "cat/d.php?id=3", "dog/e.JFIF", "dog/f.png/g.png"]
    dataset = load(lay_out(tmp_path, *names, "cat/source.txt", "dog/film.mp4"))
    assert dataset.listing.labels == [0, 1, 1, 1, 2, 2] and dataset.class_names == ["bird", "cat", "dog"]
    assert dataset.pixels(range(6))[:, 0, 0, 0].tolist() == list(range(6))
    assert dataset.notes == [
        "set: the pictures in 2 deeper folders have the class of their top folder: bird/2024/may, dog/f.png.",
        "set: left out 1 file with no picture: dog/film.mp4.",
    ]


def test_what_systems_leave_is_passed_over_and_hidden_pictures_are_named(tmp_path):
    clutter = ["cat/._a.png", "@eaDir/a.png", "cat/.ipynb_checkpoints/a.png", "$RECYCLE.BIN/a.png", "cat/thumbs.db"]
    lay_out(tmp_path, "cat/a.png", "dog/a.png", "__MACOSX/cat/a.png", "cat/.DS_Store", "README.txt", *clutter)
    assert (labels(load(tmp_path)), load(tmp_path).notes) == ({"cat/a": 0, "dog/a": 1}, [])
    lay_out(tmp_path, "cat/.b.png", ".old/c.png", "dog/.d.jpg.icloud")
    assert load(tmp_path).notes[0].endswith("3 hidden names: .old, cat/.b.png, dog/.d.jpg.icloud.")


def test_a_table_that_gives_no_labels_is_named(tmp_path):
    (lay_out(tmp_path, "images/a.png", "masks/a.png") / "set" / "labels.csv").write_text("file,class\na,1")
    assert load(tmp_path).notes == ["set: took no labels from 1 table without ImageId and TrueLabel: labels.csv."]


def test_an_empty_class_keeps_its_number(tmp_path):
    dataset = load(lay_out(tmp_path, "ant/.gitkeep", "bird/a.png", "cat/", "dog/a.png", "docs/notes.txt"))
    assert (labels(dataset), dataset.class_names) == ({"bird/a": 1, "dog/a": 3}, ["ant", "bird", "cat", "dog"])
    assert not dataset.first_label_is_guessed
    assert "2 classes with no picture: ant, cat." in dataset.notes[0] and dataset.notes[1].endswith(": docs.")
    assert labels(load(tmp_path, class_names=["dog", "bird"])) == {"bird/a": 1, "dog/a": 0}


def test_numbered_folders_are_never_renumbered(tmp_path):
    dataset = load(lay_out(tmp_path, "0/", "1/a.png", "2/a.png", "10/a.png", "New folder/"))
    assert (dataset.first_label, dataset.classes, dataset.listing.labels) == (0, 11, [1, 10, 2])
    assert "except for New folder, unsure." in refusal(lay_out(tmp_path, "unsure/a.png"))


@pytest.mark.parametrize(
    ("folders", "note"), [(("c1", "c10", "c2"), "c10 comes before c2"), (("Cat", "cat", "dog"), "like names: Cat, cat")]
)
def test_a_surprising_order_is_said(tmp_path, folders, note):
    dataset = load(lay_out(tmp_path, *(f"{name}/a.png" for name in folders)))
    assert dataset.class_names == list(folders) and note in dataset.notes[0]


def test_loose_pictures_and_dead_links_are_all_named(tmp_path):
    lay_out(tmp_path, "cat/a.png", "dog/a.png", "x.png", "y", "dog/raw.NEF")
    (tmp_path / "set" / "bird").symlink_to("gone")
    (tmp_path / "set" / "cat" / "loop.png").symlink_to("loop.png")
    os.mkfifo(tmp_path / "set" / "cat" / "pipe.png")
    message = refusal(tmp_path)
    assert "2 pictures in no class's folder:\n  x.png\n  y\n" in message and "not read:\n  dog/raw.NEF\n" in message
    assert "3 links to nothing:\n  bird\n  cat/loop.png\n  cat/pipe.png\n" in message


def test_links_are_followed_once(tmp_path):
    lay_out(tmp_path, "../away/a.png", "../away/b.png", "cat/2024/a.png", "dog/")
    for link, target in {
        "bird": "../away",
        "dog/a.png": "../../away/b.png",
        "cat/0": "2024",
        "cat/up": "../..",
    }.items():
        (tmp_path / "set" / link).symlink_to(target)
    assert labels(load(tmp_path)) == {"bird/a": 0, "bird/b": 0, "cat/2024/a": 1, "dog/a": 2}


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("Training", "valid"), ("seg_train", "seg_test")])
def test_splits_are_no_classes_and_share_their_numbers(tmp_path, train, test):
    lay_out(tmp_path, *(f"{train}/{name}/a.png" for name in "xyz"), f"{test}/x/b.png", f"{test}/z/b.png")
    dataset = load(tmp_path)
    assert labels(dataset) == {"x/b": 0, "z/b": 2} and f"only {test}/, and not {train}." in dataset.notes[0]
    assert labels(load_dataset(Settings(dataset="set"), tmp_path, "train")) == {"x/a": 0, "y/a": 1, "z/a": 2}


def test_a_train_is_a_class_and_a_wrapping_folder_is_not(tmp_path):
    assert load(lay_out(tmp_path, "car/a.png", "train/a.png")).class_names == ["car", "train"]
    assert "other/set/pets is the dataset" in refusal(lay_out(tmp_path / "other", "pets/cat/a.png", "pets/dog/a.png"))


def test_names_find_their_folders_or_are_one_title_each(tmp_path):
    lay_out(tmp_path, "cat/a.png", "sea_lion/a.png")
    (tmp_path / "names.txt").write_text("1,Sea lion\n2,cat\n")
    assert load(tmp_path, class_names="names.txt").listing.labels == [2, 1]
    assert load(tmp_path, class_names=["Katze", "Robbe"]).listing.labels == [0, 1]
    for names in (["Hund", "Katze", "Robbe"], ["cat", "sea_lion", "cat"]):
        assert "3 names for the 2 folders" in refusal(tmp_path, class_names=names)


def test_matching_names_is_linear(tmp_path):
    """A quadratic match would take minutes."""
    lay_out(tmp_path, *(f"n{number}/a.png" for number in range(300)))
    names = [f"N{number}" for number in reversed(range(100_000))]
    assert labels(load(tmp_path, class_names=names))["n7/a"] == 99_992


@pytest.mark.parametrize("ids", [("x/a", "y/z/b"), ("a.png", "B"), ("images\\x\\a.png", "./set/images/y/z/b")])
def test_a_table_finds_nested_pictures(tmp_path, ids):
    lay_out(tmp_path, "images/x/a.png", "images/y/z/b.png", "masks/c.png")
    (tmp_path / "set" / "t.csv").write_text("ImageId,TrueLabel\n{},1\n{},0".format(*ids))
    dataset = load(tmp_path)
    assert labels(dataset) == {"x/a": 1, "y/z/b": 0} and dataset.notes[0].endswith("no row for: masks/c.png.")


def test_all_that_is_wrong_with_a_table_is_one_message(tmp_path):
    lay_out(tmp_path, "a.png", "b.png", "c.png", "d.png", "d.jpg", "e.png", "f")
    (tmp_path / "set" / "t.csv").write_text("ImageId,TrueLabel\na,cat\nb,\nc,1\nc,2\nd,1\nx,1\ny,1\nz,1")
    counts = re.findall(r"has (\d) (\w+ \w+ \w+)", refusal(tmp_path))
    assert {text: int(count) for count, text in counts} == {
        "cells without a": 2,
        "row for a": 1,
        "row with several": 1,
        "rows without a": 3,
        "pictures without a": 2,
    }


def test_a_sample_names_the_unreadable_pictures_of_the_whole_set(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    lay_out(tmp_path, *(f"{'ab'[number % 2]}/{number}.png" for number in range(200)))
    files = sorted((tmp_path / "set").glob("*/*"))
    for number, file in enumerate(files[::4]):
        file.write_bytes(file.read_bytes()[: number % 2 * 45])
    message = refusal(tmp_path, [0, 1])
    assert "50 pictures that can't be read" in message and message.count("\n") < 35
    listed = Path(re.search(r"and 20 more; (.*) lists them all", message)[1])
    assert stat.S_IMODE(listed.stat().st_mode) == 0o600 and refusal(tmp_path, [0, 1]) == message

    monkeypatch.setattr("advarena.harness.datasets.pictures.SEARCH_SECONDS", -1)
    assert "more in the 198 pictures that were not read" in refusal(tmp_path, [0, 1])
    for line in listed.read_text().splitlines():
        (tmp_path / "set" / line.split(":")[0]).unlink()
    assert len(load(tmp_path).pixels(range(150))) == 150


def test_odd_sizes_are_counted_against_the_usual_one(tmp_path):
    lay_out(tmp_path, *(f"{folder}/{number}.png" for folder in "ab" for number in range(3)))
    Image.new("L", (5, 4)).save(tmp_path / "set" / "a" / "0.png")
    shutil.copy(tmp_path / "set" / "a" / "0.png", tmp_path / "set" / "b" / "1.png")
    assert "4 of 4 x 4, it has 2 others: a/0 is 5 x 4, b/1 is 5 x 4." in refusal(tmp_path)
    assert np.shape(load(tmp_path, image_size=4).pixels(range(6))) == (6, 4, 4, 1)
