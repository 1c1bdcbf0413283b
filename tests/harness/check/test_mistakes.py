"""What students get wrong, and how strong `check` says that an entry is."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advarena.harness.arena import open_arena
from advarena.harness.check.findings import findings
from advarena.harness.check.labels import _regrouped
from advarena.harness.check.pixels import _mix_up
from advarena.harness.check.strength import quick_baselines
from advarena.harness.check.trial import open_trial
from advarena.harness.entries.discovery import Found
from advarena.harness.jobs.worker import Worker
from tests.arenas import ToyArena, advarena

KIT = "import numpy as np\nfrom advarena.submissions import kit\n"


@pytest.fixture
def arena(tmp_path):
    return ToyArena(tmp_path / "arena", images=32)


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """By epsilon. They are shared, since setting one up takes longer than its jobs."""
    arena = ToyArena(tmp_path_factory.mktemp("trials") / "arena", images=32)

    @cache
    def at(epsilon):
        arena.configure(epsilons=[epsilon])
        return stack.enter_context(open_trial(open_arena(arena.root), Found(arena.attack("any"), "any", "")))

    with ExitStack() as stack:
        yield at


@pytest.fixture
def checked(arena, trials):
    def report(folder, epsilon=30, notify=print):
        """One line for each finding."""
        trial = trials(epsilon).beside(Found(folder, "mine", ""))
        found = findings(trial, 32, quick_baselines(open_arena(arena.root)), notify)
        return "\n".join(f"{one.level}: {one.text}. {one.remedy}" for one in found)

    return report


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        ("255 * (x + eps)", "loses: it returns pixels from 8 to 168, but they belong in [0, 1]. They seem to be on a"),
        ("(x + eps - 0.5) / 0.25", "Undo any normalisation"),
        ("0 * x + eps", "loses: it delivers the perturbation alone"),
        ("x + 4 * eps", "up to 32 levels off at epsilon 8. That is 4 times the budget"),
        ("x * np.nan", "loses: it returns NaN"),
        ("x.transpose(0, 2, 3, 1)", "These have their channels last"),
        ("x + eps / 255", "warning: it changed no pixel"),
        ("x + eps / 8", "warning: it uses only 1 of the 8 levels"),
    ],
)
def test_the_kit_hides_no_mistake_of_an_attack(arena, checked, returned, said):
    script = f"{KIT}kit.attack(lambda batch: (lambda x, eps: {returned})(batch.pixels, batch.eps))"
    report = checked(arena.entry("a", "attack", script), epsilon=8)
    assert said in report and "stays in the budget" not in report and "Round to whole levels" not in report


def test_a_round_clips_what_the_kit_passes_on_and_says_so(arena):
    arena.configure(epsilons=[10])
    arena.entry("eager", "attack", f"{KIT}kit.attack(lambda batch: batch.pixels + 4 * batch.eps)")
    arena.defense("reader")
    arena.run()
    assert arena.status()["eager"]["detail"] == "32 images clipped to the budget"
    assert arena.rows()["eager"]["score"] == 0  # 40 levels would change every answer


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (lambda x, d: (x + d) % 256, "wrap around"),
        (lambda x, d: (x + d).clip(0, 255) // 255, "black"),
        (lambda x, d: d % 256, "perturbation alone"),
        (lambda x, d: d + 128, "perturbation alone"),
        (lambda x, d: (x + d).clip(0, 255)[..., ::-1], "red and blue"),
        (lambda x, d: (x + d).clip(0, 255).transpose(0, 3, 1, 2).reshape(x.shape), "axes"),
        (lambda x, d: (x + d).clip(0, 255).swapaxes(1, 2), "axes"),
        (lambda x, d: (x + d).clip(0, 255)[::-1], "each other's names"),
        (lambda x, d: (x + d).clip(0, 255) * 255 % 256, "outside their range"),
        (lambda x, d: ((x + d) * 255).clip(0, 255), "outside their range"),
        (lambda x, d: (4 * (x + d - 128)) % 256, "far from their sources"),
        (lambda x, d: (x + 4 * d).clip(0, 255), None),
    ],
)
def test_a_mix_up_is_told_from_the_written_pixels(written, cause):
    random = np.random.default_rng(0)
    sources = random.integers(0, 256, (4, 8, 8, 3))
    found = _mix_up(written(sources, 8 * random.choice([-1, 1], sources.shape)), sources, 8)
    assert cause in found[0] if cause else found is None


@pytest.mark.parametrize(
    ("returned", "size", "said"),
    [
        ("(red[:, None] > red).sum(1)", 2, "answers change with the order or size of the batch"),
        ("(red[:, None] > red).sum(1)", 16, "answers change with the order or size of the batch"),
        ("(red - red.mean() + 1.5).round().clip(0, 3)", 100, "answers change with the order or size of the batch"),
        ("np.eye(4)[red].squeeze()", 5, "warning: crashed on a single image"),
        ("(red + 1) % 4", 8, "loses: its labels are probably off by one: 0 are right, and 32 after adding -1"),
        ("0 * red", 8, "warning: it gives all 32 images the same label, 0"),
        ("np.eye(4)[red] * np.nan", 8, "loses: it returns NaN"),
        ("red + 0.5", 8, "loses: it returns fractions as classes"),
    ],
)
def test_the_kit_hides_no_mistake_of_a_defense(arena, checked, returned, size, said):
    red = "(batch.pixels[:, 0, 0, 0] * 255 / 40).round().astype(int) - 1"
    script = f"{KIT}kit.defend(lambda batch: (lambda red: {returned})({red}), {size})"
    assert said in checked(arena.entry("d", "defense", script))


@given(st.integers(3, 200), st.integers(2, 199))
def test_another_order_regroups_batches_of_any_size(count, size):
    def batches(order):
        return {frozenset(order[start : start + size]) for start in range(0, count, size)}

    order = list(range(count))
    assert sorted(_regrouped(order)) == order
    assert size >= count or batches(_regrouped(order)) != batches(order)


@pytest.fixture
def baselines(arena):
    """A push changes the class that `reader` sees. `wary` undoes it."""
    arena.defense("baselines/reader")
    arena.defense("baselines/wary", label="red // 40 - 1")
    arena.attack("baselines/half", red="red + eps * (index % 2)")
    arena.entry("baselines/broken", "attack", "1 / 0")


@pytest.mark.usefixtures("baselines")
def test_an_attack_is_measured_beside_the_baselines(arena, checked):
    notices = []
    report = checked(arena.attack("mine", red="red + eps * (index >= 8)"), notify=notices.append)
    assert "fools baselines/reader on 24 of 32 images (clean 0, half 16)" in report
    assert "fools baselines/wary on 0 of 32 images (clean 0, half 0)" in report
    assert "warning" not in report and "baselines/broken is left out" in notices[0]
    assert "no better than noise" in checked(arena.attack("mild", red="red + 19"))
    aimed = checked(arena.attack("aim", kind="targeted_attack"))  # the last class can't be pushed to the first
    assert "makes baselines/reader give the target for 24 of 32 images (clean 0)" in aimed


@pytest.mark.usefixtures("baselines")
def test_a_defense_is_measured_and_no_job_can_tell_a_label_from_its_order(arena, checked, monkeypatch):
    attempt, tasks = Worker.attempt, []
    monkeypatch.setattr(Worker, "attempt", lambda self, task, slot: tasks.append(task) or attempt(self, task, slot))
    report = checked(arena.defense("mine", label="seen if index >= 16 else (seen + 2) % 4"))
    assert "on clean images it is right on 16 of 32 (reader 32, wary 32)" in report and "far behind" in report
    assert "against baselines/half at epsilon 30 it is right on 8 of 32 (reader 16, wary 32)" in report
    assert not any(task.assignment.targets or task.training_set for task in tasks)
    assert len(mixed := tasks[-1].images.sources) == 64 and mixed != sorted(mixed)


def test_the_shipped_baselines_stand_in_where_an_arena_has_none(tmp_path):
    (tmp_path / "arena.toml").write_text("images = 16\nepsilons = [16]")
    advarena("new", "attack", "mine", tmp_path)
    report = advarena("check", "mine", tmp_path).stdout
    assert int(report.partition("fools baselines/plain on ")[2].split()[0]) >= 12 and "WARN" not in report
    assert [path.name for path in (tmp_path / "submissions").iterdir()] == ["mine"]
