import numpy as np
import pytest
import torch
from torch import nn

from advarena import defenses
from advarena.defenses.self_training import pool as pools
from advarena.defenses.self_training import selection
from advarena.defenses.self_training.pool import Pool
from tests.nets import bright_halves


def by_halves(bias=0.0):
    net = nn.Sequential(nn.Flatten(), nn.Linear(64, 2))
    top = (torch.arange(64) < 32).float()
    net[1].weight.data, net[1].bias.data = 50 * torch.stack([top, 1 - top]), torch.tensor([bias, 0.0])
    return net


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(pools, "CHUNK_BYTES", 64 * 17)


def test_the_stream_picks_what_sorting_everything_would():
    pool, truth = bright_halves(300, seed=1)
    lead = np.abs(pool[:, :4].sum((1, 2, 3), int) - pool[:, 4:].sum((1, 2, 3), int))
    first, second, third = np.argsort(-lead)[:3]
    test, (known, labels) = pool[[first, second]].copy(), bright_halves(10)
    test[1, 0] += 3  # a near-copy
    known[0] = pool[third]
    lead[[first, second, third]] = 0

    result = defenses.pseudo_label(
        pool, known, labels, 2, test=test, per_class=20, copy_distance=0.1, labeller=by_halves()
    )
    for label in (0, 1):  # their probabilities all round to 1
        assert sorted(lead[result.rows[result.labels == label]]) == sorted(lead[truth == label])[-20:]
    assert (result.images == pool[result.rows]).all() and (result.labels == truth[result.rows]).all()


def test_the_labeller_overrules_the_selector_and_a_short_class_is_fine():
    pool, test = bright_halves(30, seed=1)[0], np.zeros((1, 8, 8, 1), np.uint8)
    result = defenses.pseudo_label(
        pool, *bright_halves(10), 2, test=test, selector=by_halves(), labeller=by_halves(1e4)
    )
    assert result.labels.tolist() == [0] * 30


def test_a_selection_model_learns_to_leave_out_what_is_like_the_negatives():
    pool, truth = bright_halves(400, seed=1)
    pool[200:] = np.random.default_rng(0).integers(2, size=(200, 8, 8, 1)) * 255
    recipe, test = defenses.Recipe(epochs=8, batch_size=20), np.zeros((1, 8, 8, 1), np.uint8)
    result = defenses.pseudo_label(
        pool, *bright_halves(100), 2, test=test, negatives=np.arange(300, 400), selector=recipe, labeller=recipe
    )
    assert (result.rows < 200).sum() > 190 and (result.rows >= 200).sum() < 10
    assert (result.labels == truth[result.rows]).mean() > 0.95


def test_a_scan_goes_on_where_it_was_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "SAVE_SECONDS", 0)
    images, reached = bright_halves(100, seed=1)[0], []

    def run(folder, stop_at=None):
        def on_progress(stage, done, total):
            reached.append(done)
            if done == stop_at:
                raise KeyboardInterrupt

        pool = Pool(100, images.__getitem__, "fixed")
        options = {"per_class": 5, "labeller": by_halves(), "folder": folder, "on_progress": on_progress}
        return defenses.pseudo_label(pool, *bright_halves(10), 2, test=images[:1] * 0, **options).rows.tolist()

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, stop_at=34)
    resumed = run(tmp_path)
    assert reached == [17, 34, 51, 68, 85, 100] and resumed == run(None)
