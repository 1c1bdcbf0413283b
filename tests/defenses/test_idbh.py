import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as transforms

from advarena.defenses import Recipe
from advarena.defenses.training import idbh
from advarena.defenses.training.augment import augment


def test_crop_and_shift_moves_one_whole_piece_of_each_image():
    torch.manual_seed(0)
    picture, losses, moves = torch.arange(1.0, 32 * 32 + 1).view(32, 32), set(), set()
    for image in idbh.crop_and_shift(picture.expand(400, 1, 32, 32))[:, 0]:
        (top, left), (bottom, right) = (places.tolist() for places in image.nonzero().aminmax(dim=0))
        piece = image[top : bottom + 1, left : right + 1]
        row, column = divmod(int(piece[0, 0]) - 1, 32)
        assert piece.equal(picture[row : row + len(piece), column : column + piece.shape[1]])
        losses.add(64 - sum(piece.shape))
        moves.add(top - row)
    assert losses == set(range(11)) and moves >= set(range(-4, 5))


def test_erasing_takes_its_share_of_the_images_and_of_their_area():
    torch.manual_seed(0)
    holes = 1 - idbh.erase(torch.ones(1000, 1, 32, 32), 0.5).mean((1, 2, 3))
    assert (holes > 0).float().mean() == pytest.approx(0.5, abs=0.05)
    assert holes[holes > 0].aminmax() == pytest.approx((0.02, 0.33), abs=0.025)


@pytest.mark.parametrize(
    ("change", "peer", "strength"),
    [
        (idbh._saturation, transforms.adjust_saturation, 1.9),
        (idbh._brightness, transforms.adjust_brightness, 1.9),
        (idbh._contrast, transforms.adjust_contrast, 1.9),
        (idbh._sharpness, transforms.adjust_sharpness, 1.9),
        (idbh._rotation, transforms.rotate, 10.0),
        (
            idbh._shear,
            lambda images, angle: transforms.affine(images, 0, [0, 0], 1, [0, angle]),
            math.degrees(math.atan(0.15)),
        ),
    ],
)
def test_each_change_at_its_strongest_is_torchvisions(change, peer, strength, monkeypatch):
    monkeypatch.setattr(idbh, "_uniform", lambda images, low, high: torch.full((len(images),), float(high)))
    images = torch.rand(2, 3, 20, 32, generator=torch.Generator().manual_seed(0))
    assert ((change(images).clamp(0, 1) - peer(images, strength)).abs() < 1e-4).float().mean() > 0.99


@settings(max_examples=12)
@given(st.integers(1, 20), st.sampled_from([1, 3]), st.integers(1, 12), st.integers(1, 12))
def test_any_batch_keeps_its_shape_and_its_order(count, channels, height, width):
    torch.manual_seed(0)
    is_black = torch.rand(count) < 0.5
    pixels = torch.randint(256, (count, channels, height, width)).byte() * ~is_black.view(-1, 1, 1, 1)
    changed = augment(pixels, Recipe(idbh="strong"))
    assert (changed.shape, changed.dtype) == (pixels.shape, torch.uint8) and not changed[is_black].any()


def test_it_never_reads_a_value_from_its_device():
    assert idbh.idbh(torch.zeros(16, 3, 8, 8, dtype=torch.uint8, device="meta"), 0.5).is_meta
