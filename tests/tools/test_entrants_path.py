from types import SimpleNamespace as Fake

import pytest

from advarena.harness.arena.settings import Limits
from advarena.harness.check import findings as checking
from advarena.harness.runtime.library import package_folder
from advarena.harness.store import Result
from tests.arenas import ToyArena, advarena, write_entry


@pytest.fixture
def arena(tmp_path):
    return ToyArena(tmp_path / "arena", images=48)


def check(entry, code):
    return advarena("check", entry, code=code).stdout


def test_new_entries_work_on_the_built_in_images(tmp_path):
    advarena("init", tmp_path, "--no-baselines")
    (tmp_path / "arena.toml").write_text("images = 20\nepsilons = [16]")
    checkpoint = package_folder("models") / "weights/fashion/standard-small.safetensors"
    for arguments in (["attack", "a/x"], ["targeted-attack", "a/y"], ["defense", "b/z", "--model", checkpoint]):
        advarena("new", *arguments, cwd=tmp_path)
    assert advarena("run", tmp_path).stdout.count("failed") == 0
    assert '"verdict": "ok"' in advarena("status", tmp_path, "--json").stdout
    assert "hit_target" in advarena("inspect", tmp_path).stdout
    for name, cause in (("a/x", "exists"), ("../out", "not a name"), ("a/x/inner", "would hide")):
        assert cause in advarena("new", "attack", name, tmp_path, code=1).stderr


@pytest.mark.parametrize("kind", ["attack", "defense"])
def test_new_entries_work_where_there_is_no_model(arena, kind):
    advarena("new", kind, "mine", arena.root)
    assert "delivered all 32" in advarena("check", "mine", arena.root).stdout
    assert not (arena.root / ".arena").exists()


def test_a_good_entry_passes_without_a_warning(arena):
    for entry in (arena.attack("push"), arena.defense("reader")):
        assert {line.split()[0] for line in check(entry, 0).splitlines()} == {"ok"}


def test_every_problem_of_an_attack_is_listed_at_once(arena):
    report = check(arena.attack("bad", red="red + 50 if name != names[0] else None"), 1)
    assert "1 of 32 images missing" in report and "up to 50 levels off at epsilon 30" in report
    assert "clipped" in check(arena.attack("eager", red="red + 50"), 0)


@pytest.mark.parametrize(
    ("label", "code", "causes"),
    [
        ("seen + 1", 1, ["out of range, such as 4", "off by one"]),
        ("seen if name > '000002' else (seen + 2) % 4", 0, ["change with the order"]),
        ("seen if len(os.listdir(sys.argv[1])) % 4 == 0 else None", 1, ["9 of 9 labels missing"]),
        ("seen if os.urandom(1)[0] % 4 else 0", 0, ["from run to run"]),
    ],
)
def test_what_a_defense_gets_wrong(arena, label, code, causes):
    report = check(arena.defense("defense", label=label), code)
    assert all(cause in report for cause in causes), report


def test_an_entry_that_cannot_start_or_crashes_says_why(tmp_path):
    assert "'main.sh' is not a file" in check(write_entry(tmp_path / "a", "attack", "", entry_point="main.sh"), 1)
    assert "| ModuleNotFoundError" in check(write_entry(tmp_path / "b", "defense", "import nothing_such"), 1)


@pytest.mark.parametrize(("per_image", "level", "runs_full_job"), [(0.01, "ok", 0), (0.18, "ok", 1), (1, "loses", 0)])
def test_time_is_projected_and_a_close_call_is_run_in_full(per_image, level, runs_full_job):
    ran = []

    def job(count, seconds):
        return Fake(chosen=range(count), epsilon=4, result=Result("ok", seconds=seconds))

    trial = Fake(full_size=100, settings=Fake(limits=Limits(seconds=20)), player=None)
    trial.run = lambda chosen, epsilon: ran.append(len(chosen)) or job(len(chosen), 19)
    finding = checking._time(trial, job(8, 1 + 8 * per_image), job(32, 1 + 32 * per_image))
    assert finding.level == level and ran == [100] * runs_full_job
