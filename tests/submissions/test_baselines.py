import shutil

import numpy as np

from advarena.harness import api
from advarena.harness.arena.settings import Settings
from advarena.tools.datasets.arrays import load_arrays
from tests.arenas import advarena


def test_the_baselines_that_the_demo_leaves_out_play_too(tmp_path):
    data = load_arrays(Settings())
    np.savez(tmp_path / "train.npz", images=data.pixels, labels=data.labels)
    arena = tmp_path / "arena"
    advarena("init", arena, "--training-set", tmp_path / "train.npz")
    playing = {"cosmos", "arrival", "cosmos-defense", "smoothing", "post-training"}
    for baseline in (arena / "submissions" / "baselines").iterdir():
        if baseline.name not in playing:
            shutil.rmtree(baseline)
    settings = (arena / "arena.toml").read_text()
    (arena / "arena.toml").write_text(settings.replace("# images = 1000", "images = 30").replace("4, 8, 12, 16", "48"))

    rows = api.run(arena)
    assert [row["verdict"] for row in api.verdicts(arena)] == ["ok"] * len(playing)
    defenses = [row for row in rows if row["kind"] == "defense"]
    assert len(defenses) == 3 and all(0.75 < row["clean_accuracy"] > row["worst"] for row in defenses)
