import numpy as np
import pytest
from PIL import Image

from advarena.harness.arena.settings import Settings
from advarena.harness.common.errors import ArenaError
from advarena.harness.datasets import load_dataset


def load(root, dataset="set", **settings):
    return load_dataset(Settings(dataset=dataset, **settings), root)


def pictures(folder, *names, size=(4, 4), mode="RGB"):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.new("L", size, ord(name[0])).convert(mode).save(folder / name)


def with_table(root, text):
    pictures(root / "set" / "images", "a.png", "b.png")
    (root / "set" / "labels.csv").write_bytes(text.encode())
    return root


@pytest.mark.parametrize(
    "text",
    [
        "ImageId,TrueLabel,TargetClass\na,1,2\nb,3,1\n",
        "\ufeffimageid;true label;TARGET_CLASS\r\nb;3;1\r\n;;\r\n\r\na;1;2",
        "Our contest, 2027\n\nTrueLabel\tNote\tTargetClass\tImageId\n1.0\tx, y\t2\ta.png\n 3 \t\t1\timages/B.PNG\n",
        '"ImageId", "TrueLabel", "TargetClass"\r"a", "1", "2"\r"b", "3", "1"\r',
    ],
)
def test_a_label_table_as_people_save_it(tmp_path, text):
    dataset = load(with_table(tmp_path, text))
    assert (dataset.listing.ids, dataset.listing.labels, dataset.listing.targets) == (["a", "b"], [1, 3], [2, 1])
    assert (dataset.first_label, dataset.classes) == (1, 3)
    assert dataset.pixels([1, 0])[:, 0, 0].tolist() == [[98] * 3, [97] * 3]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1\nb,cat", "line 3: TrueLabel must be a whole number, not 'cat'"),
        ("a,7\nb,1.000", "line 3: 1.000 could be 1 or 1000"),
        ("a,1\nb", "line 3: TrueLabel"),
        ("a,1\nb,2\nc,3", "line 4: ImageId 'c' has no image"),
        ("a,1\nb,2\na,3", "line 4: ImageId 'a' is listed already"),
        ("a,1", "no row for b.png"),
        ("a,1,1\nb,2,1", "true label 1 as its target"),
    ],
)
def test_a_faulty_table_is_explained(tmp_path, rows, message):
    with pytest.raises(ArenaError, match=message):
        load(with_table(tmp_path, f"ImageId,TrueLabel,TargetClass\n{rows}"))


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        ((0, 4), {}, (0, 5)),
        ((1, 4), {}, (1, 4)),
        ((306, 884), {"classes": 1000}, (1, 1000)),
        ((3, 5), {"classes": 10, "first_label": 0}, (0, 10)),
        ((0, 1), {"class_names": ["x", "y", "z"]}, (0, 3)),
    ],
)
def test_how_classes_are_numbered(tmp_path, labels, settings, expected):
    dataset = load(with_table(tmp_path, "ImageId,TrueLabel\na,{}\nb,{}".format(*labels)), **settings)
    assert (dataset.first_label, dataset.classes) == expected
    assert dataset.listing.labels == list(labels)


def test_labels_outside_the_stated_classes_are_refused(tmp_path):
    with pytest.raises(ArenaError, match="label 10, outside 0 to 9"):
        load(with_table(tmp_path, "ImageId,TrueLabel\na,0\nb,10"), classes=10)


def test_a_folder_per_class(tmp_path):
    pictures(tmp_path / "set" / "dog", "a.png", mode="L")
    pictures(tmp_path / "set" / "cat", "a.JPG", "b.png", "._b.png")
    dataset = load(tmp_path)
    assert (dataset.listing.ids, dataset.listing.labels) == (["cat/a", "cat/b", "dog/a"], [0, 0, 1])
    assert (dataset.class_names, dataset.pixels([0, 2]).shape) == (["cat", "dog"], (2, 4, 4, 3))
    assert load(tmp_path, class_names=["dog", "bird", "cat"], first_label=1).listing.labels == [3, 3, 1]


def test_numbered_folders_keep_their_numbers(tmp_path):
    for name in ("0", "2", "10"):
        pictures(tmp_path / "set" / name, "a.png")
    listing = load(tmp_path).listing
    assert dict(zip(listing.ids, listing.labels, strict=True)) == {"0/a": 0, "2/a": 2, "10/a": 10}


def test_mixed_sizes_need_a_size(tmp_path):
    pictures(tmp_path / "set" / "x", "a.png")
    pictures(tmp_path / "set" / "y", "a.png", size=(9, 5))
    with pytest.raises(ArenaError, match=r"y/a is 9 x 5.*image_size"):
        load(tmp_path).pixels([0, 1])
    assert load(tmp_path, image_size=6).pixels([0, 1]).shape == (2, 6, 6, 3)


@pytest.mark.parametrize(
    "form", [lambda x: x, lambda x: x.transpose(0, 3, 1, 2), lambda x: x / 255, lambda x: x.astype(int)]
)
def test_npz_in_any_layout(tmp_path, form):
    pixels = np.random.default_rng(0).integers(256, size=(2, 5, 4, 3), dtype=np.uint8)
    np.savez(tmp_path / "set.npz", images=form(pixels), labels=[[1], [0]])
    dataset = load(tmp_path, "set.npz")
    assert (dataset.pixels([0, 1]) == pixels).all() and dataset.listing.labels == [1, 0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [0]}, "needs the arrays"),
        ({"images": np.full((2, 4, 4), -0.5), "labels": [0, 1]}, "pixels must be"),
        ({"images": np.zeros((2, 4, 4)), "labels": [0]}, "one number for each of 2"),
        ({"images": np.array([{}]), "labels": [0]}, "pickle"),
    ],
)
def test_a_faulty_npz_is_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(ArenaError, match=message):
        load(tmp_path, "set.npz")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("names.txt", "cat\nsea lion\ntench, Tinca"),
        ("names.txt", "\ufeff# Our classes\r\n\r\n cat \r\nsea lion\r\ntench, Tinca\r\n\r\n"),
        ("names.csv", 'Class name;\ncat;\n;\nsea lion;\n"tench, Tinca";\n'),
        ("names.csv", 'Our classes\nid,name\n2,sea lion\n1,cat\n3,"tench, Tinca"\n'),
        ("names.txt", "1: 'cat',\n2: 'sea lion',\n3: 'tench, Tinca'"),
        ("names.csv", "category_name;category_id\ncat;1\nsea lion;2\ntench, Tinca;3"),
        ("names.json", '["cat", "sea lion", "tench, Tinca"]'),
    ],
)
def test_class_names_as_people_save_them(tmp_path, file, text):
    (tmp_path / file).write_bytes(text.encode())
    dataset = load(with_table(tmp_path, "ImageId,TrueLabel\na,1\nb,3"), class_names=file)
    assert (dataset.first_label, dataset.class_names) == (1, ["cat", "sea lion", "tench, Tinca"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Our contest\ncat\ndog", "3 names, starting with 'Our contest', but the labels show 2"),
        (b"1,cat\n2,dog\n9999999,cow", "run from 1 to 9999999"),
        (b"cat, dog", "one class name to a line"),
        (b"1,cat\n2,dog\n1,cow", "line 3: class 1 is called 'cat' already"),
        (b"1,cat\ncow\n2,dog", "line 2: 'cow' has no number"),
        (b"cat\ncaf\xe9", "line 2: .* not UTF-8"),
        ("cat\ndog".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_doubtful_class_names_are_explained(tmp_path, content, message):
    (tmp_path / "names.txt").write_bytes(content)
    with pytest.raises(ArenaError, match=f"names.txt.*{message}"):
        load(with_table(tmp_path, "ImageId,TrueLabel\na,1\nb,2"), class_names="names.txt")


def test_class_names_find_their_folders_in_any_letter_case_or_say_which_is_missing(tmp_path):
    for name in ("cat", "dog"):
        pictures(tmp_path / "set" / name, "a.png")
    assert load(tmp_path, class_names=["Dog", "Cat"]).listing.labels == [1, 0]
    with pytest.raises(ArenaError, match="but not cat"):
        load(tmp_path, class_names=["dog", "cats"])


def test_ids_whose_zeros_a_spreadsheet_dropped(tmp_path):
    pictures(tmp_path / "set", "007.png", "010.png")
    (tmp_path / "set" / "labels.csv").write_text("ImageId,TrueLabel\n10,1\n7,0")
    assert load(tmp_path).listing.labels == [0, 1]


def test_every_kind_of_picture_gives_the_same_pixels(tmp_path):
    grey = Image.new("L", (8, 8), 100)
    kinds = {"grey.png": grey, "photo.JPEG": grey.convert("RGB"), "print.jpg": grey.convert("CMYK")}
    kinds |= {f"{mode}.png": grey.convert(mode) for mode in ("P", "LA", "RGBA")}
    kinds |= {"deep.png": Image.new("I;16", (8, 8), 100 * 257), "old.gif": grey, "plain.bmp": grey}
    kinds |= {"scan.tif": grey, "float.TIFF": Image.new("F", (8, 8), 100 / 255), "archive.jp2": grey}
    for number, (name, picture) in enumerate(kinds.items()):
        (folder := tmp_path / "set" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        picture.save(folder / name)
    pixels = load(tmp_path).pixels(range(len(kinds)))
    assert pixels.shape == (len(kinds), 8, 8, 3) and (pixels == 100).all()


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (np.eye(4, dtype=np.uint16) * 255, "16 bits"),
        (np.eye(4, dtype=np.uint8)[..., None] * np.uint8([0, 255]), "alpha"),
    ],
)
def test_a_picture_that_would_come_out_blank_is_refused(tmp_path, pixels, message):
    with_table(tmp_path, "ImageId,TrueLabel\na,0\nb,1")
    Image.fromarray(pixels).save(tmp_path / "set" / "images" / "b.png")
    with pytest.raises(ArenaError, match=f"b.png: .*{message}"):
        load(tmp_path).pixels([0, 1])


def test_what_is_past_a_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ArenaError, match="image b has label 2000000000"):
        load(with_table(tmp_path, "ImageId,TrueLabel\na,0\nb,2000000000"))
    Image.new("1", (5000, 5000)).save(tmp_path / "set" / "images" / "b.png")
    (tmp_path / "set" / "labels.csv").write_text("ImageId,TrueLabel\na,0\nb,1")
    with pytest.raises(ArenaError, match=r"b\.png: 5000 x 5000 is over the limit"):
        load(tmp_path).pixels([1])
    with pytest.raises(ArenaError, match="limit of 16G"):
        load(tmp_path, image_size=4096).pixels([0] * 400)
    monkeypatch.setattr("advarena.harness.datasets.label_tables.MAX_IMAGES", 1)
    with pytest.raises(ArenaError, match="more than 1 rows"):
        load(tmp_path)


def test_the_built_in_sample(tmp_path):
    dataset = load(tmp_path, "fashion")
    assert dataset.listing.labels[:5] == [9, 2, 1, 1, 6] and dataset.class_names[9] == "Ankle boot"
    assert dataset.pixels(range(1000)).shape == (1000, 28, 28, 1)


def test_the_2017_set(real_data):
    dataset = load(real_data, "nips2017")
    assert (dataset.first_label, dataset.classes, dataset.class_names[0]) == (1, 1000, "tench, Tinca tinca")
    row = dataset.listing.ids.index("0c7ac4a8c9dfa802")
    assert (dataset.listing.labels[row], dataset.listing.targets[row]) == (306, 779)
