"""An entry learns nothing that it shouldn't."""

import json

from advarena.harness.rounds.runtime import package_folder
from tests.arenas import ToyArena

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
    assert "staged ['__init__.py', '__pycache__', 'kit.py', 'slim.py']" in log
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
    assert attacked["task"] == {"dataset": "data", "classes": 4, "first_label": 0, "seed": 7, "seconds": 20}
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
