"""Writes a fixture with a released advarena: python -m tests.harness.store.released.make COMMAND NAME

The archive holds two real arenas, one of them stopped in mid-round, and what that release printed of the other.
"""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import arenas
from tests.engines import wait_for

ENTRIES = ("ann/push", "bob/gappy", "bob/reader", "cat/aim", "dan/zero", "eve/broken", "fay/shy")
# These work, and no team has both an attack and a defense among them.
WORKING = ("--attack", "ann", "--attack", "cat", "--defense", "bob", "--defense", "dan")


def filled(root):
    arena = arenas.ToyArena(root)
    arena.configure(epsilons=[30, 10], class_names=["ant", "bee", "cat", "dog"], exclude=["gus"])
    arena.attack("ann/push", "red + 45", then="print('a log of push')")
    arena.attack("bob/gappy", "None if index < 3 else red - eps", then="sys.exit('the last words')")
    arena.defense("bob/reader", then="print('a log of reader')")
    arena.attack("cat/aim", "40 * (target + 1)", "targeted_attack")
    arena.defense("dan/zero", "0")
    (arena.attack("eve/broken") / "metadata.json").write_text("{")
    arena.defense("fay/shy", "None if attacked and index == 5 else seen")
    arena.attack("gus/excluded")
    return arena


def main(command, name):
    arenas.ADVARENA = command
    with tempfile.TemporaryDirectory() as folder:
        finished = filled(Path(folder, "finished"))
        finished.run()
        printed = {
            "inspect": finished.inspect(),
            "verdicts": finished.verdicts(),
            "logs": {entry: finished.logs(entry) for entry in ENTRIES},
            "working": json.loads(arenas.advarena("score", finished.root, "--json", *WORKING).stdout),
            "record": json.loads((finished.root / "results" / "record.json").read_text()),
        }
        Path(folder, "printed.json").write_text(json.dumps(printed))

        stopped = filled(Path(folder, "stopped"))
        stopped.script("zoe/slow", "attack", "sleep 19.625")
        with subprocess.Popen([command, "run", stopped.root, "--jobs", "1"]) as process:
            wait_for(lambda: arenas.processes_with("19.625"), "the slow job did not start")
            process.send_signal(signal.SIGINT)
        shutil.make_archive(Path(__file__).with_name(name), "xztar", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
