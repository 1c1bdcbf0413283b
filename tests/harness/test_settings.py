import pytest

from advarena.harness.errors import ArenaError
from advarena.harness.settings_file import read_settings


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
