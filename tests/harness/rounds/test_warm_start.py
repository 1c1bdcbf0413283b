"""The same script twice over: as it is, and with a comment that makes it start cold."""

import re

from tests.arenas import ToyArena, write_entry

COLD = "\n# environ"
LOOK = """
import atexit, json, os, random, resource, socket, sys, tempfile, threading, time, numpy, torch
fields = ("Cap", "Seccomp:", "NoNew", "Uid", "Gid", "Umask", "SigIgn")
status = [line for line in open("/proc/self/status") if line.startswith(fields)]
facts = [sys.argv, vars(sys)["path"], sys.executable, __name__, os.path.realpath(__file__)]
facts += [os.getcwd(), sys.stdin.read()]
facts += [sorted(getattr(os, "env" + "iron").items()), torch.get_num_threads(), status]
facts += [hash("a"), tempfile.gettempdir()]
facts += [sorted(os.listdir("/proc/self/fd")), socket.gethostname(), sys.stdout.seekable(), resource.getrlimit(4)]
print("facts", json.dumps(facts))
print("draws", random.random(), numpy.random.rand(), torch.rand(1).item())
out = open(sys.argv[2], "w")  # and never closed
threading.Thread(target=lambda: (time.sleep(0.1), out.writelines(f"{n},0\\n" for n in os.listdir(sys.argv[1])))).start()
atexit.register(print, "goodbye")
"""
ENDINGS = {"text": "sys.exit('no')", "code": "sys.exit(259)", "raises": "1 / 0", "signal": "os.abort()", "syntax": "("}


def test_an_entry_cannot_tell_a_warm_start_from_a_cold_one(tmp_path):
    arena = ToyArena(tmp_path / "arena")
    for name, tail in {"warm": "", "again": "\n", "cold": COLD}.items():
        arena.entry(name, "defense", LOOK + tail)
    for name, ending in ENDINGS.items():
        arena.entry(name, "defense", f"import os, sys  # torch\n{ending}")
        arena.entry(f"{name}-cold", "defense", f"import os, sys\n{ending}")
    (arena.entry("shadow", "defense", "import torch; print(torch.OURS)") / "torch.py").write_text("OURS = 'own torch'")
    arena.run("--jobs", 1)

    logs, status = {name: arena.logs(name) for name in ("warm", "again", "cold", "shadow", "raises")}, arena.status()
    assert {name for name, log in logs.items() if "start warm" in log} == {"warm", "again", "raises"}
    assert len({re.search("facts .*", logs[name])[0] for name in ("warm", "again", "cold")}) == 1
    draws = [re.search("draws (.*)", logs[name])[1].split() for name in ("warm", "again")]
    assert len({*draws[0], *draws[1]}) == 6
    assert status["warm"]["verdict"] == "ok" and "goodbye" in logs["warm"] and "own torch" in logs["shadow"]
    assert all(status[name]["detail"] == status[f"{name}-cold"]["detail"] for name in ENDINGS)
    assert logs["raises"].count('File "') == 1


SEARCH = """
import re, sys  # torch
found = set()
with open("/proc/self/mem", "rb", 0) as memory:
    for line in open("/proc/self/maps").readlines():
        start, stop = (int(part, 16) for part in line.split()[0].split("-"))
        if line.split()[1].startswith("rw"):
            memory.seek(start)
            found.update(re.findall(b"leaves-[a]-trace|True[L]abel|arena[.]toml", memory.read(stop - start)))
print("found", sorted(found))
"""


def test_a_job_finds_nothing_of_an_earlier_one_or_of_the_harness_in_its_memory(arena):
    write_entry(arena.submissions / "b", "defense", SEARCH, "leaves-a-trace.py")
    arena.entry("c", "defense", SEARCH)
    arena.run("--jobs", 1)
    assert "found [b'leaves-a-trace']" in arena.logs("b")
    assert "found []" in arena.logs("c") and "start warm" in arena.logs("c")
