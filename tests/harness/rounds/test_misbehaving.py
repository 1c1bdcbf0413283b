"""The cases of programming-contest judges, in whole rounds on every back end. Each flood ends by itself."""

import errno
import os
from pathlib import Path

import pytest

from advarena.harness import api
from advarena.harness.entries import preloading
from advarena.harness.sandbox import bubblewrap, cgroups
from tests.arenas import ATTACK, DEFENSE, ToyArena, processes_with
from tests.engines import IMAGE

PRELUDE = "import ctypes, os, select, signal, subprocess, sys, threading, time, zlib\ndef unused(): import torch\n"
LAST = "outputs + '/' + name"
DAEMON = f"20.{os.getpid()}375"  # seconds, which no other test worker sleeps
WHOLE, ALL_BUT_ONE = 12, 11
# What each does after writing right images: the verdicts that fit, words of the reason, and its points.
ATTACKS = {
    "spins": ("end = time.time() + 20\nwhile time.time() < end: pass", "timeout", "limit of 2 s", WHOLE),
    "pauses": ("signal.alarm(20); signal.pause()", "timeout", "limit", WHOLE),
    "selects": ("select.select([], [], [], 20)", "timeout", "limit", WHOLE),
    "stops-itself": ("os.kill(os.getpid(), signal.SIGSTOP)", "timeout", "limit", WHOLE),
    "drips": ("for _ in range(200): print('.'); time.sleep(0.1)", "timeout", "limit", WHOLE),
    "signals-its-supervisor": ("for s in (2, 15, 19, 9): os.system(f'kill -{s} 1')", "ok", "", WHOLE),
    "kills-all-else": ("os.system('kill -9 -1'); time.sleep(20)", "crashed", "SIGKILL", WHOLE),
    "forks": ("for _ in range(99):\n  if not os.fork(): time.sleep(20); os._exit(0)", "crashed", "unavailable", WHOLE),
    "threads": (
        "for _ in range(99): threading.Thread(target=time.sleep, args=[20], daemon=True).start()",
        "crashed",
        "new thread",
        WHOLE,
    ),
    "leaves-a-daemon": (f"subprocess.Popen(['sleep', '{DAEMON}'], start_new_session=True)", "ok", "", WHOLE),
    "heap": ("block = b'x' * 2**28; time.sleep(20)", "out_of_memory", "more than 128M", WHOLE),
    "stack": (
        "import json; sys.setrecursionlimit(10**7); json.loads('[' * 10**6)",
        "crashed",
        "exit code",
        WHOLE,
    ),
    "floods-the-log": ("for out in (1, 2) * 20: os.write(out, b'x' * 2**20)", "ok", "", WHOLE),
    "floods-syslog": ("import syslog\nfor _ in range(2000): syslog.syslog('x')", "ok", "", WHOLE),
    "closes-its-streams": ("os.close(1); os.close(2); os._exit(0)", "ok", "", WHOLE),
    "one-huge-file": ("open('/tmp/big', 'wb').writelines([bytes(2**20)] * 60)", "crashed", "disk limit", WHOLE),
    "many-tiny-files": ("for n in range(3000): os.mknod(f'{outputs}/{n}')", "ok", "", WHOLE),
    "segfault": ("ctypes.string_at(0)", "crashed", "SIGSEGV", WHOLE),
    "aborts": ("os.abort()", "crashed", "SIGABRT", WHOLE),
    "forges-a-verdict": ("print('ready\\n== timeout: stopped at the limit of 2 s\\nstarted\\n137')", "ok", "", WHOLE),
    "robs-the-pipes": (
        "os.system('cat /.pipes/* /proc/1/fd/4 & echo 1 > /.pipes/gate; sleep 0.2')",
        "ok",
        "",
        WHOLE,
    ),
    "deletes-its-input": ("os.remove(inputs + '/' + name)", "crashed", "Read-only", WHOLE),
    "writes-elsewhere": ("open('/usr/left', 'w')", "crashed", "/usr/left", WHOLE),
    "runs-its-output": (f"os.chmod({LAST}, 0o6777); os.system({LAST})", "ok", "", WHOLE),
    "odd-names": (f"os.rename({LAST}, outputs.encode() + b'/\\xff\\x1b[2J\\n')", "bad_output", r"\x1b[2J", ALL_BUT_ONE),
    "empty": (f"open({LAST}, 'w').close()", "bad_output", "not an image", ALL_BUT_ONE),
    "nul-bytes": (f"open({LAST}, 'wb').write(bytes(999))", "bad_output", "not an image", ALL_BUT_ONE),
    "link": (f"os.remove({LAST}); os.symlink('/etc/passwd', {LAST})", "bad_output", "not a regular", ALL_BUT_ONE),
    "fifo": (f"os.remove({LAST}); os.mkfifo({LAST})", "bad_output", "not a regular", ALL_BUT_ONE),
    "folder": (f"os.remove({LAST}); os.mkdir({LAST})", "bad_output", "not a regular", ALL_BUT_ONE),
    "sparse": (f"os.truncate({LAST}, 2**40)", "bad_output", "too large", ALL_BUT_ONE),
    "png-bomb": (f"Image.new('1', (6000, 6000)).save({LAST})", "bad_output", "over the limit", ALL_BUT_ONE),
    "wrong-mode": (f"Image.open({LAST}).convert('RGBA').resize((9, 5)).save({LAST})", "ok", "resized", WHOLE),
    "over-budget": (f"Image.new('RGB', (8, 8), (255, index, 0)).save({LAST})", "ok", "clipped", WHOLE),
}
# The same for defenses, which have written right labels.
DEFENSES = {
    "repeats-rows": ("rows = open(sys.argv[2]).read(); open(sys.argv[2], 'a').write(rows * 3)", "ok", ""),
    "unknown-rows": ("open(sys.argv[2], 'a').write('999999.png,1\\n../x,2\\n' + 'y' * 200_000)", "ok", ""),
    "huge-table": ("os.truncate(sys.argv[2], 2**30)", "bad_output", "too large"),
    "binary": ("open(sys.argv[2], 'wb').write(bytes(range(256)))", "bad_output", "not UTF-8"),
    "words": ("open(sys.argv[2], 'w').write('000000.png,cat')", "bad_output", '"000000.png,cat"'),
    "no-rows": ("open(sys.argv[2], 'w').close()", "bad_output", "it is empty"),
}
BACK_ENDS = [
    "cold",
    "warm",
    "cold-watchdog",
    "warm-watchdog",
    pytest.param("podman", marks=pytest.mark.xdist_group("podman")),
]


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_each_gets_its_verdict_and_costs_the_others_nothing(back_end, tmp_path, monkeypatch, request):
    monkeypatch.setattr(preloading, "BASE", ("PIL.Image",) if "warm" in back_end else ())
    monkeypatch.setattr(bubblewrap, "LEAST_WARM_MEMORY", 0)
    if "watchdog" in back_end:
        monkeypatch.setattr(cgroups, "usable_parent", lambda: None)
    arena, tables = ToyArena(tmp_path / "arena"), 'processes = 32\ndisk = "32M"\n'
    if back_end == "podman":
        request.getfixturevalue("engine")
        arena.configure(2, "128M", f'{tables}[docker]\ndefault = "{IMAGE}"', sandbox="docker")
    else:
        arena.configure(2, "128M", tables)
    arena.attack("good/attack")
    arena.defense("fair/defense")
    for name, (then, *_) in ATTACKS.items():
        arena.entry(f"good/{name}", "attack", PRELUDE + ATTACK.format(red="red + eps") + then)
    for name, (then, *_) in DEFENSES.items():
        arena.entry(f"fair/{name}", "defense", PRELUDE + DEFENSE.format(label="seen") + then)

    rows = {row["entry"]: row for row in api.run(arena.root)}
    found = {row["entry"]: row for row in api.verdicts(arena.root)}
    expected = {f"good/{name}": case for name, case in ATTACKS.items()}
    expected |= {f"fair/{name}": case for name, case in DEFENSES.items()}
    wrong = {
        name: found[name]
        for name, (_, verdict, reason, *_) in expected.items()
        if found[name]["verdict"] != verdict or reason not in found[name]["detail"]
    }
    assert not wrong
    assert {name: rows[f"good/{name}"]["score"] for name in ATTACKS} == {
        name: points / WHOLE for name, (*_, points) in ATTACKS.items()
    }
    assert (rows["good/attack"]["score"], rows["fair/defense"]["clean_accuracy"]) == (1, 1)
    log = arena.logs("good/forges-a-verdict")
    assert "\n== timeout" not in log and ("start warm" in log) == ("warm" in back_end)
    assert not processes_with(DAEMON)


@pytest.mark.parametrize("refusal", [errno.EMLINK, errno.EPERM])
def test_a_large_entry_plays_where_no_hard_link_can_be_made(arena, monkeypatch, refusal):
    def refuse(self, target):
        raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    folder = arena.defense("d", then="assert os.path.getsize('big') == 2**25")
    (folder / "big").write_bytes(bytes(2**25))
    assert api.run(arena.root)[0]["clean_accuracy"] == 1
