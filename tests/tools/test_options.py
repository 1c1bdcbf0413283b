import numpy as np
import pytest
from typer.testing import CliRunner

from advarena.harness import api
from advarena.harness.arena import open_arena
from advarena.tools.cli.app import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate m --attack pgd --attack fgsm",
        "evaluate m --eps 4/255 --eps=8/255",
        "run -j 1 --jobs 2",
        "init there --baselines --no-baselines",
        "benchmark transfer there --seconds 1 --seconds 2",
    ],
)
def test_an_option_is_given_once(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = invoke(*command.split())
    assert done.exit_code == 2 and "is given 2 times" in done.output


def test_inspect_takes_what_score_takes(arena):
    for name in ("ann/a", "ann/b", "bob/a"):
        arena.attack(name)
    arena.defense("cat/plain")
    api.run(arena.root)
    for wanted, meant in ((["ann"], {"ann/a", "ann/b"}), (["*/a", "clean"], {"ann/a", "bob/a", "clean"})):
        options = [word for name in wanted for word in ("--attack", name)]
        rows = invoke("inspect", arena.root, "--csv", "--csv", "--defense", "c*", *options).stdout.split()[1:]
        assert {row.partition(",")[0] for row in rows} == meant


def test_a_large_public_set_starts_with_a_sample_and_only_it_is_called_public(arena, tmp_path, monkeypatch):
    monkeypatch.setenv("ADVARENA_DATA", str(tmp_path))
    (tmp_path / "cifar10").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (1100, 2, 2, 3), np.uint8)
    np.savez(tmp_path / "cifar10/test.npz", images=pixels, labels=np.arange(1100) % 10)
    assert "a sample of 1,000 images" in invoke("init", tmp_path / "new", "--dataset", "cifar10").output
    assert open_arena(tmp_path / "new").settings.images == 1000
    said = invoke("run", tmp_path / "new", "--dry-run").output
    assert "practice only" in said and "At most" in said
    assert "practice only" not in invoke("run", arena.root, "--dry-run").output
