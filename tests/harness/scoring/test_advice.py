"""Advice follows from the cause."""

import shutil

import pytest

from advarena.harness import api
from advarena.harness.scoring.advice import advise
from advarena.harness.store import Player
from tests.arenas import advarena

PLAYER = Player(name="a", team="a")


def after(error, player=PLAYER):
    log = f'No module named apex, going on\nTraceback (most recent call last):\n  File "a.py"\n    sys.argv\n{error}\n'
    return advise(player, "crashed", "exit code 1", log)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("ModuleNotFoundError: No module named 'cv2'", "It imports cv2, which"),
        ("ModuleNotFoundError: No module named 'tensorflow.contrib'", "[docker]"),
        ("AttributeError: module 'tensorflow' has no attribute 'flags'", "entries of 2017"),
        ("SyntaxError: Missing parentheses in call to 'print'. Did you mean print(...)?", "entries of 2017"),
        ("urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>", "no network"),
        ("huggingface_hub.errors.LocalEntryNotFoundError: An error happened", 'under "weights"'),
        ("OSError: [Errno 30] Read-only file system: '/input_images/x'", "Only /tmp"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'C:\\\\net.pt'", "put the file in"),
        ("RuntimeError: Attempting to deserialize object on a CUDA device but", "map_location"),
        ("PIL.UnidentifiedImageError: cannot identify image file '/input_images/target_class.csv'", "*.png"),
        ("ZeroDivisionError: division by zero", "Read the log"),
    ],
)
def test_the_last_error_decides(error, advice):
    assert advice.lower() in after(error).lower()
    assert ("network" in after(error)) == ("no network" in after(error))


def test_where_it_ran_changes_the_advice():
    missing = "ModuleNotFoundError: No module named 'keras'"
    assert "nothing is installed" in after(missing, PLAYER.model_copy(update={"image": "sha256:0"}))


def test_every_place_gives_the_same_advice_and_a_withheld_log_gives_none(arena):
    arena.entry("old", "attack", "from scipy.misc import imread", container="old.invalid/image:1")
    arena.attack("rival/push")
    arena.defense("team/shy", then="if attacked: import seen_in_a_rivals_image")
    (arena.attack("wanting") / "requirements.txt").write_text("-e .")
    whole = shutil.make_archive(arena.submissions / "cut", "zip", arena.submissions / "rival")
    with (arena.submissions / whole).open("r+b") as file:
        file.truncate(100)
    api.run(arena.root)
    advarena("report", arena.root, "--team", "t*", "--team", "cut.zip")

    organisers = "".join(arena.results("report").values())
    causes = {"old": "old.invalid/image:1, but ran outside it", "wanting": "plain lines", "cut.zip": "cut short"}
    for name, advice in causes.items():
        assert advice in organisers
        assert advice in advarena("logs", name, arena.root).stderr
        assert advice in advarena("check", name, arena.root, code=1).stdout
    assert "It imports seen_in_a_rivals_image" in organisers

    assert {path.name for path in (arena.root / "results/teams").iterdir()} == {"team", "cut"}
    teams = "".join(arena.results("teams/team").values())
    assert "only on rivals' images" in teams and "seen_in" not in teams and "It imports" not in teams
    assert not any(advice in "".join(arena.results("public").values()) for advice in causes.values())
