import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

from advarena.harness.common import images
from advarena.harness.common.errors import ArenaError
from advarena.harness.datasets import decoding
from tests.harness.datasets.test_datasets import load

UPRIGHT = np.kron(np.uint8([[0, 50, 100], [150, 200, 250]]), np.ones((16, 16), np.uint8))
# How a camera stores an upright picture under each value of the tag, from the EXIF standard.
STORED = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: x[::-1, ::-1],
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda x: x[::-1, ::-1].T,
    8: lambda x: np.rot90(x, -1),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "set" / "0").mkdir(parents=True)
    return tmp_path / "set" / "0"


def read(folder, rows=None, **settings):
    dataset = load(folder.parents[1], class_names=["0", "1"], **settings)
    return dataset.pixels(rows or range(len(dataset.listing.ids))).astype(int), " ".join(dataset.notes)


def tag(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def deep_png(path, values):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    height, width, channels = values.shape
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    lines = b"IDAT" + zlib.compress(b"".join(b"\0" + line.astype(">u2").tobytes() for line in values))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, lines, b"IEND"))))


def deep_tiff(path, values, order="<", packed=False, planar=1):
    height, width, channels = values.shape
    strip = (zlib.compress if packed else bytes)(values.astype(f"{order}u2").tobytes())
    tags = {256: width, 257: height, 258: 16, 259: 8 if packed else 1, 262: 2 if channels == 3 else 1, 273: 8}
    tags |= {277: channels, 278: height, 279: len(strip), 284: planar}
    table = b"".join(struct.pack(f"{order}HHIHH", number, 3, 1, value, 0) for number, value in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(strip))
    path.write_bytes(start + strip + struct.pack(f"{order}H", len(tags)) + table + bytes(4))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
def test_photos_stand_as_a_viewer_shows_them(folder, suffix):
    decoding.formats()  # teaches Pillow HEIC
    for orientation, store in STORED.items():
        Image.fromarray(store(UPRIGHT)).save(folder / f"{orientation}.{suffix}", exif=tag(orientation), quality=95)
    assert np.abs(read(folder)[0][..., 0] - UPRIGHT).mean(axis=(1, 2)).max() < 2


def test_an_entrants_image_is_neither_turned_nor_read_as_tiff():
    Image.fromarray(UPRIGHT).save(file := io.BytesIO(), "PNG", exif=tag(6))
    assert (images.decode(file)[..., 0] == UPRIGHT).all()
    Image.fromarray(UPRIGHT).save(file := io.BytesIO(), "TIFF")
    with pytest.raises(images.BadImage):
        images.decode(file)


def test_garbled_tags_cost_no_picture(folder):
    Image.fromarray(UPRIGHT).save(folder / "a.png", exif=b"Exif\0\0nonsense")
    assert (read(folder)[0][0, ..., 0] == UPRIGHT).all()


def test_heic_without_its_extra_has_a_remedy(folder, monkeypatch):
    monkeypatch.setattr(decoding, "formats", lambda: images.FORMATS)
    for name in ("a.HEIC", "b.heif"):
        (folder / name).touch()
    with pytest.raises(ArenaError, match=r"(?s)2 pictures in the HEIC.*pip install pillow-heif"):
        read(folder)


def test_a_large_photo_is_scaled_without_being_decoded_whole(folder, monkeypatch):
    stored = Image.fromarray(np.rot90(UPRIGHT)).resize((4000, 6000), Image.Resampling.NEAREST)
    stored.save(folder / "a.jpg", exif=tag(6))
    with pytest.raises(ArenaError, match=r"(?s)1 picture too large.*Set `image_size`"):
        read(folder)
    decoded = []
    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load_end", lambda image: decoded.append(image.size))
    assert np.abs(read(folder, image_size=32)[0][0, ..., 0] - UPRIGHT[:, 8:40]).mean() < 2 and decoded == [(500, 750)]


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    ("write", "channels"),
    [
        *((deep_png, channels) for channels in (1, 2, 3, 4)),
        *((deep_tiff, channels) for channels in (1, 3)),
        (lambda *given: deep_tiff(*given, order=">"), 3),
        (lambda *given: deep_tiff(*given, order=">", packed=True), 3),
    ],
)
def test_deep_files_fill_the_range_and_a_dark_one_stays_dark(folder, write, channels, bits):
    bright = np.random.default_rng(bits).integers(2**bits, size=(4, 6, channels))
    for name, values in {"bright": bright, "dark": bright // 5}.items():
        write(folder / name, values)
    expected = np.array([bright, bright // 5])[..., : 1 if channels < 3 else 3] * 255 / (2**bits - 1)
    pixels, notes = read(folder)
    assert np.abs(pixels - expected).max() <= (1 if bits == 16 else 0.501) and (f"{bits}-bit" in notes) == (bits < 16)
    assert (read(folder, [1])[0] == pixels[1]).all()


def test_what_cannot_be_shown_well_is_said(folder):
    deep_png(folder / "a.png", np.full((4, 4, 1), 60_000))
    deep_png(folder / "b.png", np.full((4, 4, 1), 4000))
    Image.new("L", (4, 4)).save(folder / "c.tif", save_all=True, append_images=[Image.new("L", (4, 4), 9)])
    notes = read(folder)[1]
    assert "nearly black: 0/b.png." in notes and "first page or frame of 1 file: 0/c.tif." in notes
    Image.new("F", (4, 4), 300).save(folder / "d.tif")
    Image.new("I", (4, 4), -5).save(folder / "e.tif")
    deep_tiff(folder / "f.tif", np.full((4, 4, 3), 300), planar=2)
    with pytest.raises(ArenaError, match=r"(?s)3 pictures.*d.tif: its floats.*e.tif: its values.*f.tif: .*planes"):
        read(folder)
