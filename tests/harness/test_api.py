import json
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

from advarena.harness import api
from tests.arenas import advarena


def test_a_round_from_python_and_its_parts_from_both_interfaces(arena, tmp_path):
    arena.configure(epsilons=[10, 30])
    arena.attack("a/push")
    arena.attack("b/noop", red="red")
    arena.defense("reader")
    scores = pd.DataFrame(api.run(arena.root)).set_index("entry")
    assert scores["score"].to_dict() == {"a/push": 0.5, "b/noop": 0, "reader": 0.75}
    assert scores.loc["a/push", ["epsilon_10", "epsilon_30"]].tolist() == [0, 1]
    rows = pd.DataFrame(api.images(arena.root))
    assert (rows.outcome == "wrong").groupby(rows.attack).sum().to_dict() == {"a/push": 6, "b/noop": 0, "clean": 0}
    assert pd.DataFrame(api.matchups(arena.root)).defense_rate.tolist() == [0.5, 1]
    assert {row["verdict"] for row in api.verdicts(arena.root)} == {"ok"}

    tables = (arena.root / "results" / "scores.json").read_text()
    part = json.loads(advarena("score", arena.root, "--json", "--attack", "a", "--epsilon", "30").stdout)
    assert [(row["score"], row["points"]) for row in part["attack"] + part["defense"]] == [(1, 6), (0, 0)]
    assert [row["score"] for row in api.scores(arena.root, attack="*/push", epsilon=30)] == [1, 0]
    assert (arena.root / "results" / "scores.json").read_text() == tables
    with pytest.raises(api.ArenaError, match="this round has 10, 30"):
        api.scores(arena.root, epsilon=8)

    advarena("inspect", arena.root, "--attack", "a/push", "--outcome", "wrong", "--sheet", tmp_path / "sheet.png")
    original, attacked, change = (Image.open(tmp_path / "sheet.png").getpixel((80 + 130 * n, 80)) for n in range(3))
    assert attacked == (original[0] + 30, *original[1:]) and change == (255, 128, 128)


def test_a_run_from_python_reaps_what_its_jobs_leave_and_then_adopts_no_more(arena):
    script = """
import ctypes, sys
from advarena.harness import api
from advarena.harness.sandbox import bubblewrap, kernel

def is_adopting():
    ctypes.CDLL(None).prctl(bubblewrap.GET_CHILD_SUBREAPER, ctypes.byref(answer := ctypes.c_int()))
    return answer.value

reap, kernel.reap = kernel.reap, lambda init: (print(is_adopting()), reap(init))
api.run(sys.argv[1])
print(is_adopting())
"""
    arena.defense("reader")
    said = subprocess.run([sys.executable, "-c", script, arena.root], capture_output=True, text=True, check=True).stdout
    assert said.split() == ["1", "1", "0"]
