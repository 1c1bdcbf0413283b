"""A toy arena whose right answers are known, driven through the command line.

Image i is flat: red is 40 * (label + 1), green is i. The reference defense reads the label from red, so an attack
that moves red by 21 or more changes the answer by one class.
"""

import csv
import io
import json
import signal
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import numpy as np
from PIL import Image

ADVARENA = str(Path(sys.executable).with_name("advarena"))
CLASSES = 4

ATTACK = """
import os, sys
from PIL import Image
inputs, outputs, eps = sys.argv[1], sys.argv[2], int(sys.argv[3])
names = sorted(name for name in os.listdir(inputs) if name.endswith(".png"))
table = inputs + "/target_class.csv"
targets = dict(line.strip().split(",") for line in open(table)) if os.path.exists(table) else {{}}
for name in names:
    red, index, blue = Image.open(inputs + "/" + name).getpixel((0, 0))
    target = int(targets.get(name, -1))
    red = {red}
    if red is not None:
        Image.new("RGB", (8, 8), (red, index, blue)).save(outputs + "/" + name)
"""
DEFENSE = """
import os, sys
from PIL import Image
with open(sys.argv[2], "w", buffering=1) as out:
    for name in sorted(os.listdir(sys.argv[1])):
        red, index, blue = Image.open(sys.argv[1] + "/" + name).getpixel((0, 0))
        seen, attacked = round(red / 40) - 1, red % 40 != 0
        label = {label}
        if label is not None:
            out.write(name + "," + str(label) + "\\n")
"""


def advarena(*arguments, code=0, **options):
    done = subprocess.run([ADVARENA, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def write_entry(folder, kind, script, name="main.py", **keys):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metadata.json").write_text(json.dumps({"type": kind, "entry_point": name, **keys}))
    (folder / name).write_text(textwrap.dedent(script))
    return folder


class ToyArena:
    def __init__(self, root, images=12):
        self.root, self.submissions, self.data = root, root / "submissions", root / "data"
        self.submissions.mkdir(parents=True)
        self.data.mkdir()
        rows = ["ImageId,TrueLabel,TargetClass"]
        for index in range(images):
            label = index % CLASSES
            Image.fromarray(np.full((8, 8, 3), (40 * (label + 1), index, 0), np.uint8)).save(
                self.data / f"i{index}.png"
            )
            rows.append(f"i{index},{label},{(label + 1) % CLASSES}")
        (self.data / "labels.csv").write_text("\n".join(rows))
        self.configure()

    def configure(self, seconds=20, memory="1G", tables="", **settings):
        settings = {"dataset": "data", "epsilons": [30]} | settings
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        (self.root / "arena.toml").write_text("\n".join([*lines, "[limits]", f"{seconds = }", f"{memory = }", tables]))

    def entry(self, name, kind, script, **options):
        return write_entry(self.submissions / name, kind, script, **options)

    def script(self, name, kind, script):
        return write_entry(self.submissions / name, kind, script, "run.sh")

    def attack(self, name, red="red + eps", kind="attack", then=""):
        return self.entry(name, kind, ATTACK.format(red=red) + then)

    def defense(self, name, label="seen", then=""):
        return self.entry(name, "defense", DEFENSE.format(label=label) + then)

    def run(self, *options, **more):
        """Returns how many jobs ran."""
        stderr = advarena("run", self.root, *options, **more).stderr
        return int(stderr.partition("Ran ")[2].split()[0])

    def rounds(self):
        return json.loads(advarena("rounds", self.root, "--json").stdout)

    def score(self, *options):
        return json.loads(advarena("score", self.root, "--json", *options).stdout)

    def rows(self, *options):
        score = self.score(*options)
        return {row["entry"]: row for kind in ("attack", "targeted_attack", "defense") for row in score[kind]}

    def status(self):
        return {row["entry"]: row for row in json.loads(advarena("status", self.root, "--json").stdout)}

    def verdicts(self):
        return {name: row["verdict"] for name, row in self.status().items()}

    def inspect(self, *filters):
        return list(csv.DictReader(io.StringIO(advarena("inspect", self.root, "--csv", *filters).stdout)))

    def logs(self, name, *options):
        return advarena("logs", name, self.root, *options).stdout

    def results(self, folder=""):
        """Every file below results/, or below a folder in it."""
        top = self.root / "results" / folder
        return {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}

    def interrupted(self, *options):
        """Adds the attack zzz/slow, and stops the run with Ctrl-C while that is at work. Returns its folder."""
        marker = uuid.uuid4().hex
        slow = self.script("zzz/slow", "attack", f"sh -c 'sleep 20; : {marker}'")
        with subprocess.Popen([ADVARENA, "run", self.root, "--jobs", "1", *options]) as process:
            deadline = time.monotonic() + 120
            while not processes_with(marker):
                assert time.monotonic() < deadline and process.poll() is None
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
        return slow


def processes_with(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found
