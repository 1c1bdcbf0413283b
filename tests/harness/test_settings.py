import pytest

from advarena.harness.arena.settings_file import read_settings
from advarena.harness.common.errors import ArenaError


def read(tmp_path, text):
    (tmp_path / "arena.toml").write_text(text)
    return read_settings(tmp_path / "arena.toml")


@pytest.mark.parametrize("size", ['"1.5G"', '"1536m"', '"1.5 GiB"', "1610612736"])
def test_sizes(tmp_path, size):
    assert read(tmp_path, f"\ufeff[Limits]\r\nMemory = {size}").limits.memory == 3 * 2**29


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epsilon = [4]", "did you mean epsilons"),
        ("seconds = 4", r"seconds under \[limits\]"),
        ("[limits]\nbatch_size = 4", r"above \[limits\]"),
        ("epsilons = [0.03]", "epsilons.0: .*integer"),
        ("epsilons = []", "epsilons: .*at least 1"),
        ('scoring = "elo"', "line 1: scoring: 'elo' is not one of: rate, 2017"),
        ('norm = "l7"\nepsilons = [4]', "norm: 'l7' is not one of: linf"),
        ("[limits]\nmemory = 8", 'at least "32M"'),
        ('[limits]\nmemory = "lots"', "not a size"),
        ("\n[limits]\nmemmory = 1", r"line 3: unknown setting limits.memmory \(did you mean memory"),
        ("seed = 1\nSeed = 2", "seed is set twice"),
        (f'dataset = "{"x" * 300}"', "no path on this machine"),
        ("images = true", "must be a number"),
        ('dataset = "~nobody-at-all/x"', "no path on this machine"),
        ("dataset = fashion", "line 1"),
    ],
)
def test_a_faulty_setting_is_explained(tmp_path, text, message):
    with pytest.raises(ArenaError, match=message):
        read(tmp_path, text)


def test_the_game_as_people_write_it(tmp_path):
    settings = read(tmp_path, 'scoring = 2017\nnorm = "Linf"\naccess = "none"\nepsilons = [8, 4.0]')
    assert (settings.scoring, settings.norm, repr(settings.epsilons)) == ("2017", "linf", "[4, 8]")
