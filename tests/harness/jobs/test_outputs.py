import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from advarena.harness.common.images import BadImage, encode
from advarena.harness.game import THREATS
from advarena.harness.jobs.accepting import accept
from advarena.harness.jobs.answers import read_answers

NAMES = ["000000.png", "000001.png"]
PICTURES = arrays(np.uint8, (3, 2, 3))


def saved(image, format="PNG"):
    buffer = io.BytesIO()
    image.save(buffer, format)
    return buffer.getvalue()


@given(PICTURES, PICTURES, st.integers(0, 255))
def test_an_accepted_image_is_the_nearest_one_within_budget(source, output, epsilon):
    accepted = accept(encode(output), encode(source), THREATS["linf"], epsilon)
    expected = [
        min(max(o, s - epsilon), s + epsilon)
        for o, s in zip(output.ravel().tolist(), source.ravel().tolist(), strict=True)
    ]
    assert np.asarray(Image.open(io.BytesIO(accepted.png))).ravel().tolist() == expected
    assert accepted.clipped == (expected != output.ravel().tolist())


@pytest.mark.parametrize(
    "image",
    [
        Image.new("RGB", (4, 4), (100, 100, 100)),
        Image.new("RGBA", (4, 4), (100, 100, 100, 0)),
        Image.new("L", (4, 4), 100).convert("P"),
        Image.new("I;16", (4, 4), 100 * 257),
        Image.new("L", (9, 2), 100),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_any_mode_or_size_is_brought_to_the_sources(image, channels):
    accepted = accept(saved(image), encode(np.full((4, 4, channels), 97, np.uint8)), THREATS["linf"], 8)
    assert accepted.png == encode(np.full((4, 4, channels), 100, np.uint8))
    assert accepted.resized == (image.size != (4, 4))


@pytest.mark.parametrize(
    "output",
    [b"", b"text", saved(Image.effect_noise((64, 64), 50))[:200], saved(Image.new("1", (5000, 5000)))],
    ids=len,
)
def test_what_is_no_image_or_far_too_large_is_refused(output):
    with pytest.raises(BadImage):
        accept(output, encode(np.zeros((4, 4, 3), np.uint8)), THREATS["linf"], 8)


@pytest.mark.parametrize(
    "text",
    [
        "000000.png,7\n000001.png,12",
        "\ufefffile,label\r\n000001.png,12\r\n\r\n000000.png,7\r\n",
        "000000;7\n000001;12\n",
        "/input_images/000000.png\t7.0\n./000001.PNG\t1.2e+01\n",
        '"000000.png", "7", 0.9\n"000001.png","12",0.1\n',
        ",name,label\n0,000000.png,7\n1,000001.png,12\n",
        "000000.png,tensor(7)\n000001.png,[12]\n",
        "b'000000.png',np.int64(7)\nb'000001.png',np.float32(12.0)\n",
        "000000.png,\"tensor(7, device='cuda:0')\"\n000001.png,tensor([12.], device='cuda:0')\n",
        '000000.png,"tf.Tensor(7, shape=(), dtype=int64)"\n000001.png,Array(12, dtype=int32)\n',
        "('000000.png', 7)\n(PosixPath('/input_images/000001.png'), 12)\n",
        "7,000000.png\r12,input_images\\000001.png\r",
        "Predicted labels\n,file,confidence,Predicted Label\n0,000000.png,1.0,7\n1,000001.png,0.0,12\n",
        '000000.png,1\n"stray quote\nother.png,3\n000000.png 7\n000001.png,12\n000001.png,cat\n\0',
    ],
)
def test_answers_as_libraries_write_them(text):
    assert read_answers(text.encode(), NAMES, finished=True).labels == {0: 7, 1: 12}


def test_any_integer_is_an_answer_and_nothing_else_is():
    assert read_answers(b"000000.png,-5\n000001.png," + b"9" * 30, NAMES, finished=True).labels == {0: -5, 1: 2**62}
    assert read_answers(b"000000.png,0.5\n000001.png,nan", NAMES, finished=True).labels == {}


def test_a_point_that_may_stand_for_thousands_is_no_answer():
    assert read_answers(b"000000.png;7\n000001.png;1.000", NAMES, finished=True).labels == {0: 7}
    assert read_answers(b"000000.png;7.000\n000001.png;1.000", NAMES, finished=True).labels == {0: 7, 1: 1}


def test_a_row_that_was_cut_off_is_no_answer():
    assert read_answers(b"000000.png,7\n000001.png,1", NAMES, finished=False).labels == {0: 7}


def test_a_flood_of_rows_is_read_only_up_to_the_limit():
    answers = read_answers(b"000000.png,7\n" + b"a,b\n" * 10**6 + b"000001.png,12\n", NAMES, finished=True)
    assert (answers.labels, answers.fault) == ({0: 7}, "only the first 1,200 rows are read")


@given(st.permutations(range(6)), st.lists(st.integers(-9, 999), min_size=6, max_size=6), st.sampled_from(",;\t| "))
def test_the_order_of_rows_and_the_separator_change_nothing(order, labels, separator):
    names = [f"{position:06d}.png" for position in range(6)]
    text = "".join(f"{names[position]}{separator}{labels[position]}\n" for position in order)
    assert read_answers(text.encode(), names, finished=True).labels == dict(enumerate(labels))
