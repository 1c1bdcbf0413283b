"""An entry learns nothing that it shouldn't."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from advarena.harness.runtime.library import package_folder
from tests.arenas import ToyArena, advarena

REPORTER = """
import json, os, sys
from PIL import Image
names = sorted(os.listdir(sys.argv[1]))
pictures = {name: Image.open(sys.argv[1] + "/" + name) for name in names if name.endswith(".png")}
print("REPORT", json.dumps({
    "names": names,
    "indexes": [picture.getpixel((0, 0))[1] for picture in pictures.values()],
    "info": [picture.info for picture in pictures.values()],
    "times": [os.stat(sys.argv[1] + "/" + name).st_mtime for name in names],
    "task": json.load(open("/task.json")),
    "arguments": sys.argv[1:],
    "surroundings": open("/proc/self/mountinfo").read() + repr(os.environ),
}))
if len(sys.argv) == 3:
    open(sys.argv[2], "w").writelines(name + ",0\\n" for name in names)
"""


def reports(arena, name):
    return [json.loads(line[7:]) for line in arena.logs(name).splitlines() if line.startswith("REPORT")]


def test_labels_and_rivals_are_out_of_reach(arena):
    rival = arena.defense("rival/secret")
    places = [
        arena.data / "labels.csv",
        rival / "main.py",
        arena.root / ".arena/store.sqlite",
        arena.root / "arena.toml",
    ]
    places += [package_folder("harness") / "datasets/fashion.npz", package_folder("submissions") / "baselines"]
    spy = arena.entry(
        "spy",
        "attack",
        f"""
        import glob, importlib.util, os
        print("found", [path for path in {list(map(str, places))} + ["labels"] if os.path.exists(path)])
        print("datasets", glob.glob("/usr/share/datasets/*"))
        print("staged", sorted(os.listdir("/opt/advarena/lib/advarena/submissions")))
        print("harness", importlib.util.find_spec("advarena.harness"))
        """,
    )
    (spy / "labels").symlink_to(arena.data / "labels.csv")
    (arena.submissions / "copycat").symlink_to(rival)
    arena.run()
    assert all(path.exists() for path in places)
    log = arena.logs("spy")
    assert "found []" in log and "datasets []" in log and "harness None" in log
    assert "staged ['__init__.py', '__pycache__', 'kit.py', 'returned.py', 'slim.py']" in log
    assert "left out: labels" in arena.status()["spy"]["detail"]
    assert arena.verdicts()["copycat"] == "invalid"


def test_files_say_nothing_of_label_attack_or_epsilon(tmp_path):
    arena = ToyArena(tmp_path / "arena", images=40)
    arena.configure(epsilons=[10, 30], batch_size=15, seed=7)
    tagged = "from PIL.PngImagePlugin import PngInfo; tag = PngInfo(); tag.add_text('label', '1')\n"
    arena.attack(
        "signaller", then=tagged + "Image.open(outputs + '/' + name).copy().save(outputs + '/' + name, pnginfo=tag)"
    )
    arena.entry("watcher", "defense", REPORTER)
    arena.entry("looker", "attack", REPORTER)
    arena.run()

    clean, attacked = reports(arena, "watcher")
    assert clean["names"] == attacked["names"] and len({*clean["times"], *attacked["times"]}) == 1
    assert sorted(clean["indexes"]) == sorted(attacked["indexes"]) == list(range(40))
    assert len({tuple(order) for order in (clean["indexes"], attacked["indexes"], range(40))}) == 3
    assert not any(attacked["info"]) and "signaller" not in attacked["surroundings"]
    assert attacked["task"] | {"seed": 0} == {
        "dataset": "data",
        "classes": 4,
        "first_label": 0,
        "seed": 0,
        "seconds": 20,
    }
    assert attacked["arguments"] == ["/input_images", "/output_data/result.csv"]

    epsilon_of = {int(row["image"][1:]): row["epsilon"] for row in arena.inspect("--attack", "signaller")}
    in_file_order = [epsilon_of[index] for index in attacked["indexes"]]
    assert in_file_order not in (sorted(in_file_order), ["10", "30"] * 20)

    batches = reports(arena, "looker")
    assert [(len(batch["names"]), batch["arguments"][2]) for batch in batches] == [
        (15, "10"),
        (5, "10"),
        (15, "30"),
        (5, "30"),
    ]
    assert all(epsilon_of[index] == batch["arguments"][2] for batch in batches for index in batch["indexes"])


def test_each_entry_has_a_seed_that_nobody_without_the_images_can_work_out(arena):
    def seeds():
        arena.run()
        return [{report["task"]["seed"] for report in reports(arena, name)} for name in ("a", "b", "c", "d")]

    arena.configure(epsilons=[10, 30], seed=7)
    arena.entry("a", "attack", REPORTER)
    for name, tail in {"b": "", "c": "\n", "d": ""}.items():
        arena.entry(name, "defense", REPORTER + tail)
    (a,), (b,), (c,), (copy,) = first = seeds()
    assert len({7, a, b, c}) == 4 and copy == b and all(0 <= seed < 2**31 for seed in (a, b, c))
    published = "".join(text for name, text in arena.results().items() if not name.startswith("report/"))
    assert not any(str(seed) in published for seed in (a, b, c))
    shutil.rmtree(arena.root / ".arena")
    assert seeds() == first
    Image.new("RGB", (8, 8), (40, 0, 1)).save(arena.data / "i0.png")
    assert set().union(*seeds()).isdisjoint({a, b, c})


@pytest.mark.parametrize("kind", ["attack", "defense"])
def test_check_offers_no_image_of_the_round_to_learn_from(arena, kind):
    count = 1030  # more than any one job holds
    pixels = np.zeros((count + 5, 2, 2), np.uint8)
    pixels[:, 0] = np.stack(np.divmod(np.arange(count + 5), 256), axis=1)
    np.savez(arena.root / "round.npz", images=pixels[:count], labels=np.arange(count) % 3)
    np.savez(arena.root / "train.npz", images=pixels, labels=np.arange(count + 5) % 3)
    arena.configure(dataset="round.npz", training_set="train.npz", batch_size=10)
    spy = arena.entry("spy", kind, "import numpy; print('offered', len(numpy.load('/training_set.npz')['labels']))")
    assert "| offered 5\n" in advarena("check", spy, code=1).stdout


@pytest.mark.parametrize("command", ["run", "score", "doctor"])
def test_private_folders_are_private_again_after_a_copy(arena, command):
    arena.defense("ann/plain")
    arena.run("--name", "first")
    arena.attack("bob/push")
    arena.run()
    for options in (["--team", "ann"], ["--round", "first"], ["--round", "first", "--team", "ann"]):
        advarena("report", arena.root, *options)
    for path in arena.root.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    said = advarena(command, arena.root).stdout
    closed = {str(path.relative_to(arena.root)) for path in arena.root.rglob("*") if not path.stat().st_mode & 0o077}
    sites = {f"results/{folder}{site}" for folder in ("", "rounds/first/") for site in ("report", "teams/ann")}
    assert closed == {".arena", *sites}
    assert ("other users could read" in said) == (command == "doctor")


def test_a_copy_that_lost_its_modes_still_gives_entries_their_large_files(arena):
    (arena.defense("d", then="open('big', 'rb').read(1)") / "big").write_bytes(bytes(2**25))
    arena.run()
    for path in arena.root.glob(".arena/files/*/*"):
        path.chmod(0o600)
    assert arena.run("--rejudge", "d") == 1 and arena.verdicts() == {"d": "ok"}
