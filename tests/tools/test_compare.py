"""Linear models, whose accuracy at every budget is known exactly."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from typer.testing import CliRunner

from advarena import attacks
from advarena.harness.common.errors import ArenaError
from advarena.models import load, save
from advarena.tools.cli.app import app
from advarena.tools.cli.commands.compare import _described
from advarena.tools.cli.given_models import ModelOptions
from advarena.tools.comparing import measuring
from advarena.tools.comparing.comparison import Comparison
from advarena.tools.comparing.plot import curves
from advarena.tools.comparing.tables import Table, as_latex, budget
from tests.nets import Wrapped, distances, linear

NETWORK = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(48, 2))
"""


def pair():
    """Two models that mostly agree, with images and the first one's labels."""
    (first, images, labels), second = linear(2, 40), linear(2, seed=1)[0]
    for mine, theirs in zip(second.parameters(), first.parameters(), strict=True):
        mine.data.lerp_(theirs.data, 0.7)
    return {"first": first, "second": second}, images, labels


def margins(net, images, labels):
    logits = net(images).detach()
    return (logits[:, 1] - logits[:, 0]) * (2 * labels - 1)


def slope(net):
    return (net[1].weight[1] - net[1].weight[0]).detach()


def quickly(models, images, labels, folder, **settings):
    settings = {"epsilons": [0.01], "attack_names": ["fgsm"], "transfer": False} | settings
    return measuring.compare(models, images, labels, folder=folder, **settings)


@pytest.fixture
def attacked(monkeypatch):
    """The eps of each attack that is run."""
    runs, evaluate = [], attacks.evaluate

    def counted(*arguments, eps, **options):
        runs.extend([eps] if eps else [])
        return evaluate(*arguments, eps=eps, **options)

    monkeypatch.setattr(attacks, "evaluate", counted)
    return runs


@pytest.mark.parametrize(("norm", "dual", "epsilons"), [("linf", 1, [0.03, 0.01]), ("l2", 2, [0.15, 0.05])])
def test_the_table_and_the_transfer_matrix_are_the_closed_form(tmp_path, norm, dual, epsilons):
    models, images, labels = pair()
    records = quickly(models, images, labels, tmp_path, norm=norm, epsilons=epsilons, transfer=True).records()
    assert len(records["table"]) == 6 and len(records["transfer"]) == 8
    for record in records["table"] + records["transfer"]:
        source, target = (models[record.get(role) or record["model"]] for role in ("source", "target"))
        way = slope(source).sign() if norm == "linf" else slope(source) / slope(source).norm()
        correct = int((margins(target, images, labels) > record["eps"] * way @ slope(target)).sum())
        interval = binomtest(correct, 40).proportion_ci(method="wilson")
        assert [record[part] for part in ("correct", "low", "high")] == pytest.approx([correct, *interval])
    assert len({record["correct"] for record in records["table"]}) > 3


def test_smallest_gives_the_whole_curve(tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "IMAGES_IN_A_PART", 8)
    net, images, labels = linear(2, 12)
    comparison = quickly({"net": net}, images, labels, tmp_path, attack_names=["smallest"])
    exact = distances(net, images, labels).sort().values
    (line,) = curves(comparison).axes[0].lines
    steps = [(eps, rate) for eps, rate in line.get_xydata() if eps not in (0, 255 * 0.01)]
    np.testing.assert_allclose(steps, np.stack([255 * exact, 100 * np.arange(11, -1, -1) / 12], 1), rtol=0.02)


def test_a_success_counts_at_every_larger_budget(tmp_path):
    """The second class holds only a thin slab, and a larger step jumps over it."""
    net = Wrapped(torch.nn.Flatten(), after=lambda x: torch.cat([(x - 0.6).abs(), torch.full_like(x, 0.05)], 1))
    images, labels = torch.full((2, 1, 1, 1), 0.5), torch.zeros(2).long()
    assert attacks.evaluate(net, images, labels, eps=0.3, attack="fgsm").robust.all()
    table = quickly({"net": net}, images, labels, tmp_path, epsilons=[0.3, 0.1, 0.01]).records()["table"]
    assert [(record["eps"], record["correct"]) for record in table] == [(0, 2), (0.01, 2), (0.1, 0), (0.3, 0)]


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.1, 0.15, 0.2, np.inf])] * 2), min_size=1, max_size=6))
def test_the_worst_case_goes_image_by_image(falls):
    direct = {"net": dict(zip("ab", np.array(falls).T, strict=True))}
    table = Comparison("l2", [0.1, 0.2], direct, {}, []).records()["table"]
    assert [record["correct"] for record in table if record["attack"] == "worst case"] == [
        sum(a > eps and b > eps for a, b in falls) for eps in (0, 0.1, 0.2)
    ]


class Killed(BaseException):
    pass


def test_a_finished_cell_is_never_run_again(tmp_path, attacked):
    models, images, labels = pair()

    def die(done, total, running):
        if len(attacked) == 2:
            raise Killed

    with pytest.raises(Killed):
        quickly(models, images, labels, tmp_path, on_progress=die)
    resumed = quickly(models, images, labels, tmp_path)
    assert len(attacked) == 3 and not list(tmp_path.glob("*.progress"))
    wider = quickly({"renamed": models["second"]}, images, labels, tmp_path, epsilons=[0.01, 0.02])
    assert attacked[3:] == [0.02]
    assert wider.records()["table"][1]["correct"] == resumed.records()["table"][3]["correct"]

    for path in tmp_path.glob("*.npz"):
        path.write_bytes(path.read_bytes()[:50])
    assert quickly(models, images, labels, tmp_path).records() == resumed.records() and len(attacked) == 6


def test_no_cell_is_reused_after_a_change(tmp_path, attacked):
    (net, images, labels), outside = linear(2, 4), {"scale": 1}
    model = Wrapped(net, after=lambda logits: logits * outside["scale"])
    changes = [
        lambda: None,
        lambda: net[1].bias.data.add_(1e-6),
        lambda: images[-1].mul_(0.99),
        lambda: labels[-1].neg_().add_(1),
        lambda: setattr(net, "hides_its_gradient", True),
        lambda: outside.update(scale=2),
    ]
    for count, change in enumerate(changes, 1):
        change()
        for _ in range(2):
            model.batches.clear()
            quickly({"net": model}, images, labels, tmp_path)
        assert len(attacked) == count


def test_a_model_without_a_gradient_is_only_a_target_and_transfer_shows_up_a_weak_attack(tmp_path, monkeypatch):
    net, images, labels = linear(2, 12)
    models = {"plain": net, "masked": Wrapped(net, before=lambda x: x.detach())}
    monkeypatch.setitem(attacks.evaluation.single.NAMED, "fgsm", lambda model, images, labels, **_: images)
    comparison = quickly(models, images, labels, tmp_path, transfer=True)
    broken = int((distances(net, images, labels) < 0.01).sum())
    assert list(comparison.transfer) == ["plain"] and "masked has no gradient" in " ".join(comparison.notes)
    assert broken and f"masked: the transfer matrix has successes on {broken} of" in comparison.notes[-1]


def test_names_stay_text_in_latex():
    latex = as_latex(Table("", ["model"], ["8/255"], [[r"[a_b] 5% & \input{x}", "1"], ["*$x$--\n", "2"]]))
    assert latex.splitlines()[6:8] == [
        r"{[}a\_b] 5\% \& \textbackslash{}input\{x\} & 1 \\",
        r"{*}\$x\$-{}-\textbackslash{}n & 2 \\",
    ]


def test_budgets_are_written_as_papers_write_them():
    assert [budget(eps, "linf") for eps in (8 / 255, 0.5 / 255, 0.031, 0.1, 0.3)] == [
        "8/255", "0.5/255", "0.031", "0.1", "0.3",
    ]  # fmt: skip
    assert budget(0.2, "l2") == "0.2"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models, images, labels = pair()
    np.savez("data.npz", images=images.permute(0, 2, 3, 1).numpy(), labels=labels.numpy())
    Path("net.py").write_text(NETWORK)
    for name, net in models.items():
        torch.save(net.state_dict(), f"{name}.pt")
    return lambda *words: CliRunner().invoke(app, ["compare", *words], catch_exceptions=False).stdout


def test_own_networks_with_their_own_weights_and_options(run):
    models, images, labels = pair()
    name = r"=1+$\bad$"
    second = f"net.py:Net --weights second.pt --mean 0.01 --std 1 --name '{name}'"
    options = ["--dataset", "data.npz", "--eps", "0.01,5/255", "--attack", "fgsm"]
    shown = run("net.py:Net+first.pt", second, *options)

    with Path("comparison/table.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["model"] for row in rows] == ["net.py:Net+first.pt"] * 3 + [f"'{name}"] * 3
    assert [int(row["correct"]) for row in rows] == [
        (margins(net, images - mean, labels) > eps * slope(net).abs().sum()).sum()
        for net, mean in zip(models.values(), (0, 0.01), strict=True)
        for eps in (0, 0.01, 5 / 255)
    ]
    figure = "{:.1f} ({:.1f}, {:.1f})".format(*(100 * float(rows[1][part]) for part in ("accuracy", "low", "high")))
    assert figure in shown and all(figure in Path(f"comparison/table.{kind}").read_text() for kind in ("txt", "tex"))
    assert (
        Path("comparison/curves.png").read_bytes().startswith(b"\x89PNG") and Path("comparison/transfer.tex").exists()
    )

    cells = set(Path("comparison/cells").iterdir())
    alone = json.loads(run("net.py:Net", "--weights", "first.pt", *options, "--json"))
    assert [record["correct"] for record in alone["table"]] == [int(row["correct"]) for row in rows[:3]]
    assert set(Path("comparison/cells").iterdir()) == cells and not list(Path("comparison").glob("transfer.*"))


def test_shared_options_go_only_to_models_that_leave_them_open(run):
    save(load("net.py:Net", weights="first.pt", mean=0.1, std=1, image_shape=(3, 4, 4)), "ours.safetensors")
    names = ["fashion/madry", "net.py:Net", "net.py:Net+second.pt", "net.py:Net+ours.safetensors", "second.pt"]
    described = _described([*names, "second.pt --mean 0.3"], ModelOptions(weights="first.pt", mean="0.5"))
    assert [(options.weights, options.mean) for _, options in described.values()] == [
        (None, None), ("first.pt", "0.5"), (None, "0.5"), (None, None), (None, "0.5"), (None, "0.3"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fashion/madry", "fashion/madry"], "two models are called"),
        (["fashion/madry", "cifar10/madry"], "for cifar10 and fashion"),
        (["net.py:Net+first.pt"], "with --dataset"),
        (["fashion/madry", "--mean", "0.5"], "none of the models needs --mean"),
        (["fashion/madry --eps 0.1"], "options of fashion/madry: unrecognized arguments: --eps"),
        (["fashion/madry", "--eps", "0.1,8"], "pass 8 / 255"),
        (["fashion/madry", "--eps", "0"], "above 0"),
        (["fashion/madry", "--attack", "pgd,pdg"], "unknown attack 'pdg'"),
        (["fashion/madry", "--norm", "l0", "--eps", "0.5"], "whole number"),
        (["fashion/madry", "--norm", "l0", "--attack", "pgd,apgd"], "apgd does not work in l0"),
        (["fashion/madry", "--out", "."], "no comparison wrote it"),
    ],
)
def test_mistakes_are_named_before_any_work(run, words, cause):
    Path("table.tex").write_text("mine")
    with pytest.raises(ArenaError, match=cause):
        run(*words, "--images", "2")
    assert not list(Path().glob("**/cells"))
