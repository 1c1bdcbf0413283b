"""Programs that disturb a round again and again, and hold the next run to an undisturbed one's tables.

Each round is a fork of this process, which saves its imports. Orphans come back here, so none goes unseen.
"""

import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from advarena.harness import api
from advarena.harness.entries import preloading
from advarena.harness.sandbox import cgroups
from advarena.harness.sandbox.bubblewrap import adopting_orphans
from tests.arenas import ToyArena

LABELS = 'for f in $1/*.png; do echo "${f##*/},$(( $(cksum < $f | cut -d" " -f1) % 4 ))"; done > $2; echo done'


def small_arena(root):
    arena = ToyArena(root, images=6)
    arena.configure(epsilons=[10, 30])
    arena.attack("push", then="def unused(): import torch")
    arena.script("copy", "attack", "cp $1/*.png $2; exit 3")
    shutil.make_archive(arena.submissions / "sum", "zip", folder := arena.script("sum", "defense", LABELS))
    shutil.rmtree(folder)
    return arena


def outcome(root):
    """All that an organiser sees, and the names of whatever else lies about."""
    tables = {path.name: path.read_text() for path in (root / "results").glob("*.*") if path.name != "record.json"}
    litter = [*root.rglob("*.partial"), *root.glob(".arena/scratch"), *root.glob(".arena/*-journal")]
    return tables, api.images(root), api.verdicts(root), litter


def start(root, *, quiet=False, jobs=None):
    if child := os.fork():
        return child
    try:
        api.run(root, jobs=jobs)
    except BaseException as error:
        if not quiet or not isinstance(error, (api.ArenaError, api.HarnessError, OSError, KeyboardInterrupt)):
            traceback.print_exc()
            os._exit(2)
        os._exit(1)
    os._exit(0)


def finish(child):
    """Its exit code, once all that it started has ended too."""
    code, deadline = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), time.monotonic() + 20
    while True:
        try:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                assert time.monotonic() < deadline, "a process stayed behind"
                time.sleep(0.002)
        except ChildProcessError:
            return code


def reset(root):
    for name in (".arena", "results"):
        shutil.rmtree(root / name, ignore_errors=True)


def kills(root, expected, seconds, count):
    struck = 0
    for seed in range(count):
        dice = random.Random(seed)
        reset(root)
        child = start(root, quiet=True, jobs=dice.choice([1, 2]))
        time.sleep(dice.uniform(0, seconds))
        os.kill(child, signal.SIGKILL)
        struck += finish(child) != 0
        assert finish(start(root, jobs=dice.choice([1, 2]))) == 0, seed
        assert outcome(root) == expected, seed
    assert struck >= count // 4, f"only {struck} kills came in time"


def full_disk(root, expected, seconds, count):
    """The arena must lie on a small file system of its own."""
    failed = 0
    for seed in range(count):
        reset(root)
        room = int(2**14 * 1.7 ** (seed % 16) + 4096 * seed)
        with (root / "filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, max(1, shutil.disk_usage(root).free - room))
        code = finish(start(root, quiet=True))
        failed += code
        assert code in (0, 1), seed
        (root / "filler").unlink()
        assert finish(start(root)) == 0 and outcome(root) == expected, seed
    assert 0 < failed < count, failed


def damage(root, expected, seconds, count):
    """Any stored file is removed, cut short, zeroed or changed in one byte, at times with its date put back."""
    shutil.copytree(root / ".arena", whole := root.with_name("whole"))
    files = sorted(path.relative_to(whole) for path in whole.glob("files/*/*"))
    for seed in range(count):
        dice = random.Random(seed)
        reset(root)
        shutil.copytree(whole, root / ".arena")
        path = root / ".arena" / (dice.choice(files) if seed % 2 else "store.sqlite")
        content, status = bytearray(path.read_bytes()), path.stat()
        # The database's header has the format's number, and a higher one is rightly refused.
        place = dice.choice([at for at, byte in enumerate(content) if byte and not 60 <= at < 64])
        match dice.randrange(5):
            case 0:
                content = None
            case 1:
                del content[place:]
            case 2:
                content[place : place + 4096] = bytes(len(content[place : place + 4096]))
            case _:
                content[place] ^= 1 << dice.randrange(8)
        path.unlink()
        if content is not None:
            path.write_bytes(content)
            if dice.random() < 0.5:
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        # Running all jobs again reads every file, so also one that looks untouched.
        with suppress(api.HarnessError):
            api.run(root, rejudge="*" if seed % 2 else ())
        assert outcome(root) == expected, (seed, path, api.verdicts(root))
        assert not Path(f"/proc/self/task/{os.getpid()}/children").read_text(), "a job left a zombie"


@adopting_orphans()
def main(mishap, folder, count):
    preloading.BASE = ("PIL.Image",)
    tempfile.tempdir = tempfile.mkdtemp(dir=folder)
    if parent := cgroups.usable_parent():  # a group of our own, so that other tests' jobs are not taken for litter
        with cgroups.limited_cgroup(parent, cgroups.Limits()) as own:
            if not own.unified:
                cgroups.cgroup_of = lambda process="self": own
            _play(mishap, Path(folder), count)
            assert not [path for folder in own.folders for path in folder.glob("advarena-*")]
    else:
        _play(mishap, Path(folder), count)
    assert not list(Path(tempfile.tempdir).iterdir())


def _play(mishap, folder, count):
    root = small_arena(folder / "arena").root
    started = time.monotonic()
    assert finish(start(root)) == 0
    seconds, expected = time.monotonic() - started, outcome(root)
    assert [row["verdict"] for row in expected[2]] == ["crashed", "ok", "ok"] and not expected[3]
    globals()[mishap](root, expected, seconds, count)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
