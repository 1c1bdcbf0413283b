"""Files from before torch 1.6, against what was saved."""

import argparse
import os

import numpy as np
import pytest
import torch

from advarena.models.published import legacy, pickles


def saved(content, path):
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


def test_every_dtype_and_view_comes_back(tmp_path):
    grid = torch.arange(24.0).view(4, 6)
    state = {name: grid.to(dtype) for name, dtype in legacy.DTYPES.items()}
    state |= {"view": grid.T[1::2, 2:], "none": torch.zeros(0, 3), "pair": (torch.nn.Parameter(grid), [grid[1, 1]])}
    path = saved({"state": state, "best": np.float64(0.5), "args": argparse.Namespace(lr=0.1)}, tmp_path / "old")
    torch.testing.assert_close(pickles.read_weights(path)["state"], state, rtol=0, atol=0)
    whole = pickles.read_whole(path)
    assert (whole["best"], whole["args"].lr) == (0.5, 0.1)


def test_its_code_is_not_run_and_a_cut_is_noticed(tmp_path):
    class MakesMarker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    path = saved({"weight": torch.ones(9), "hook": MakesMarker(), "net": torch.nn.Linear(1, 1)}, tmp_path / "old")
    assert pickles.read_weights(path)["weight"].sum() == 9
    with pytest.raises(ValueError, match=r"whole model.*mkdir"):
        pickles.read_whole(path)
    assert not (tmp_path / "marker").exists()
    whole = saved({"weight": torch.ones(9)}, path).read_bytes()
    for length in (20, len(whole) // 2, len(whole) - 40, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            pickles.read_weights(path)
