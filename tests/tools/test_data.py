import functools
import gzip
import hashlib
import http.server
import os
import pickle
import socket
import struct
import threading

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import datasets

from advarena.harness.arena.settings import Settings
from advarena.harness.common.errors import ArenaError
from advarena.tools.datasets import pools, public
from advarena.tools.datasets.arrays import Arrays, as_images, load_arrays, save_arrays
from advarena.tools.datasets.pickles import read_pickled_arrays
from tests.arenas import advarena

PICTURES = np.random.default_rng(0).integers(256, size=(10, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(10)


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("ADVARENA_DATA", str(tmp_path / "kept"))
    return tmp_path / "kept"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A loopback server in MNIST's place, with files in its format."""
    folder, grey = tmp_path / "served", PICTURES[..., :1]
    folder.mkdir()
    resources = []
    for name, _ in datasets.MNIST.resources:
        array = grey[..., 0] if "images" in name else LABELS.astype(np.uint8)
        content = gzip.compress(struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes())
        (folder / name).write_bytes(content)
        resources.append((name, hashlib.md5(content).hexdigest()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(datasets.MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        monkeypatch.setattr(datasets.MNIST, "resources", resources)
        monkeypatch.setitem(public.CHECKSUMS, "mnist", (public.checksum(grey, LABELS),) * 2)
        yield folder
        server.shutdown()


def test_a_download_is_then_a_dataset_by_name(served):
    with pytest.raises(ArenaError, match="advarena data get mnist"):
        load_arrays(Settings(dataset="mnist"))
    public.download("mnist")
    assert (load_arrays(Settings(dataset="mnist"), "train").pixels == PICTURES[..., :1]).all()


def test_a_broken_download_or_copy_is_not_kept(served, kept):
    labels = served / "t10k-labels-idx1-ubyte.gz"
    labels.write_bytes(gzip.compress(gzip.decompress(labels.read_bytes())[:-1] + b"\0"))
    with pytest.raises(ArenaError, match="nothing was kept"):
        public.download("mnist")
    with pytest.raises(ArenaError, match="fail the checksum"):
        public.import_from("mnist", served)
    assert not list(kept.iterdir())


def test_a_server_that_never_answers_is_given_up(served, monkeypatch):
    monkeypatch.setattr(public, "SILENCE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(datasets.MNIST, "mirrors", [f"http://127.0.0.1:{silent.getsockname()[1]}/"])
        with pytest.raises(ArenaError, match="timed out"):
            public.download("mnist")


def test_svhn_is_imported_with_ten_as_zero(tmp_path, monkeypatch):
    for split in ("train", "test"):
        path = tmp_path / f"{split}_32x32.mat"
        scipy.io.savemat(path, {"X": PICTURES.transpose(1, 2, 3, 0), "y": np.array([[10, *range(1, 10)]]).T})
        monkeypatch.setitem(
            datasets.SVHN.split_list, split, ["", path.name, hashlib.md5(path.read_bytes()).hexdigest()]
        )
    public.import_from("svhn", tmp_path)
    loaded = load_arrays(Settings(dataset="svhn"))
    assert (loaded.pixels == PICTURES).all() and (loaded.labels == LABELS).all()


def test_cifar_is_imported_from_its_batches(tmp_path, monkeypatch):
    def write(name, content):
        (tmp_path / name).write_bytes(pickle.dumps(content))
        return [name, hashlib.md5(pickle.dumps(content)).hexdigest()]

    batch = {"data": PICTURES.transpose(0, 3, 1, 2).reshape(10, -1), "labels": LABELS.tolist()}
    monkeypatch.setattr(datasets.CIFAR10, "train_list", [write("data_batch_1", batch)])
    monkeypatch.setattr(datasets.CIFAR10, "test_list", [write("test_batch", batch)])
    monkeypatch.setitem(datasets.CIFAR10.meta, "md5", write("batches.meta", {"label_names": []})[1])
    monkeypatch.setitem(public.CHECKSUMS, "cifar10", (public.checksum(PICTURES, LABELS),) * 2)
    public.import_from("cifar10", tmp_path)
    assert str(tmp_path / "kept" / "cifar10") in advarena("data", "list").stdout


@pytest.mark.parametrize("protocol", range(2, 6))
@pytest.mark.parametrize("data", [PICTURES, PICTURES.transpose(0, 3, 1, 2), np.asfortranarray(PICTURES)])
def test_the_published_pickle_is_read_in_any_protocol_and_axis_order(tmp_path, protocol, data):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / "ti_500K_pseudo_labeled.pickle"
    path.write_bytes(
        pickle.dumps({"data": data, "extrapolated_targets": LABELS.astype(">i4"), "model": Trap()}, protocol)
    )
    pixels, labels = pools.load_extra(str(path), Arrays(PICTURES, LABELS, 10))
    assert (pixels == PICTURES).all() and (labels == LABELS).all()
    with pytest.raises(ArenaError, match="asks for mkdir"):
        read_pickled_arrays(path, "model")
    assert not (tmp_path / "ran").exists()


def test_every_form_of_pool_gives_the_same_pictures(tmp_path):
    (tmp_path / "tiny_images.bin").write_bytes(b"".join(picture.T.tobytes() for picture in PICTURES))
    np.save(tmp_path / "a.npy", PICTURES.transpose(0, 3, 1, 2))
    np.savez_compressed(tmp_path / "a.npz", images=PICTURES)
    (tmp_path / "folder" / "deep").mkdir(parents=True)
    for row, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / "folder" / "deep" / f"{row}.PNG")
    for name in ("tiny_images.bin", "a.npy", "a.npz", "folder"):
        pool = pools.open_pool(str(tmp_path / name), (32, 32, 3), tmp_path)
        assert pool.count == 10 and (pool.gather(np.array([1, 7])) == PICTURES[[1, 7]]).all()


@pytest.mark.parametrize(
    "text", ["3\n5\n", "row\r\n3\r\n\r\n5", "[3, 5]", '{"cat": [{"tinyimage_index": 3}, {"tinyimage_index": 5}]}']
)
def test_lists_of_rows(tmp_path, text):
    (tmp_path / "rows").write_text(text)
    assert pools.read_rows(tmp_path / "rows").tolist() == [3, 5]


@given(st.sets(st.integers(0, 29)))
def test_negatives_are_drawn_from_the_rows_that_are_not_listed(listed):
    drawn = pools.draw_negatives(30, np.array(list(listed), int), 100, are_listed=False)
    assert sorted(drawn) == sorted(set(range(30)) - listed)


def class_folders(root, *names):
    for row, name in enumerate(names):
        (root / name).mkdir(parents=True)
        Image.fromarray(PICTURES[row]).save(root / name / "a.png")
    return str(root)


def test_extra_images_keep_their_classes_by_name(tmp_path):
    like = load_arrays(Settings(dataset=class_folders(tmp_path / "all", "bird", "cat", "dog"), first_label=1))
    assert like.class_names == ("bird", "cat", "dog")
    assert pools.load_extra(class_folders(tmp_path / "two", "Cat", "dog"), like)[1].tolist() == [1, 2]
    assert pools.load_extra(class_folders(tmp_path / "one", "dog"), like)[1].tolist() == [2]
    assert pools.load_extra(class_folders(tmp_path / "numbers", "2", "3"), like)[1].tolist() == [1, 2]
    np.savez(tmp_path / "a.npz", images=PICTURES[:3], labels=[0, 1, 0], class_names=["dog", "bird"])
    assert pools.load_extra(str(tmp_path / "a.npz"), like)[1].tolist() == [2, 0, 2]
    with pytest.raises(ArenaError, match=r"2 classes that .*\n  cow\n  dogs\n"):
        pools.load_extra(class_folders(tmp_path / "other", "bird", "cow", "dogs"), like)
    with pytest.raises(ArenaError, match="has 3 without names"):
        pools.load_extra(str(tmp_path / "two"), Arrays(PICTURES, LABELS % 3, 3))


def test_saved_floats_come_back_exactly_and_rounding_them_is_said(tmp_path, capsys):
    floats = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    floats[0] = np.float32(7) / 255
    like = Arrays(floats, LABELS[1:5], 6, 1, class_names=tuple("abcdef"))
    save_arrays(tmp_path / "a.npz", images=floats, labels=like.labels + 1, **like.about_classes())
    data = load_arrays(settings := Settings(dataset=str(tmp_path / "a.npz"), image_size=8))
    assert (as_images(data.pixels).permute(0, 2, 3, 1).numpy() == floats).all() and not capsys.readouterr().err
    assert (data.labels.tolist(), data.class_names) == ([1, 2, 3, 4], like.class_names)
    assert (load_arrays(settings, "train").pixels == (floats * 255).round()).all()
    assert "rounded the floats of 3 images" in capsys.readouterr().err
