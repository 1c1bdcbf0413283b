"""The same script twice over: as it is, and with a line that makes it start cold."""

import re

from advarena.harness import api
from advarena.harness.entries import preloading
from advarena.harness.sandbox import warm
from advarena.harness.sandbox.bubblewrap import Bubblewrap
from tests.arenas import ToyArena, advarena, write_entry

COLD = "\ndef unused(): os.putenv"
WARM = "\ndef unused(): import torch\n"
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
    for name, tail in {"warm": "", "again": "# os.environ, sys.path\n'The environment of jax.'", "cold": COLD}.items():
        arena.entry(name, "defense", LOOK + tail)
    for name, ending in ENDINGS.items():
        arena.entry(name, "defense", f"import os, sys{WARM}{ending}")
        arena.entry(f"{name}-cold", "defense", f"import os, sys\n\n{ending}")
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
import re, sys
def unused(): import torch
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


def test_a_cold_start_is_not_charged_for_the_imports_either(arena):
    script = "import os, time, torch\nprint('spent', time.process_time(), os.readlink('/.uncharged'))"
    arena.entry("cold", "attack", script + COLD)
    arena.entry("warm", "attack", script)
    arena.run("--jobs", 1)
    (spent, uncharged), (_, none) = (map(float, arena.logs(name).split()[-2:]) for name in ("cold", "warm"))
    assert none == 0 and spent / 2 < uncharged < spent * 2


def test_a_slot_is_warm_again_after_one_failure(arena, monkeypatch):
    def fail_once(*arguments):
        monkeypatch.setattr(warm.Launcher, "take_over", usual)
        raise warm.CannotWarm

    usual = warm.Launcher.take_over
    monkeypatch.setattr(preloading, "BASE", ("PIL.Image",))
    monkeypatch.setattr(warm.Launcher, "take_over", fail_once)
    for name in "ab":
        arena.attack(name, then=f"{WARM}# {name}")
    api.run(arena.root, jobs=1)
    assert ["start warm" in arena.logs(name) for name in "ab"] == [False, True]


def test_python_that_a_shell_script_starts_is_warm_and_cannot_tell(arena):
    look = "import os, sys, torch, beside\nprint('facts', sys.argv, os.getcwd(), os.listdir('/proc/self/fd'))\nexit(3)"
    starts = {
        "runs": 'cd src\necho before\nA="x  y"\npython3 -u main.py "$A" $A \'\' "$@"',
        "stops": "set -e\ncd nowhere\npython main.py",
        "misnames": "python main.py",
    }
    for name, start in starts.items():
        for folder, tail in ((name, ""), (f"{name}-cold", "\nexit $?")):
            (source := arena.script(folder, "defense", start + tail) / "src").mkdir()
            (source / "main.py").write_text(look)
            (source / "beside.py").touch()
    arena.run("--jobs", 1)

    status = arena.status()
    assert all(status[name]["detail"] == status[f"{name}-cold"]["detail"] for name in starts)
    ours, cold = arena.logs("runs"), arena.logs("runs-cold")
    assert "start warm" in ours and "start warm" not in cold and "exit code 3" in status["runs"]["detail"]
    assert ours.partition("before\n")[2] == cold.partition("before\n")[2] != ""
    assert "'x  y', 'x', 'y', ''" in ours


def test_no_job_starts_beside_a_launcher_that_is_still_importing(arena, monkeypatch):
    def noting(self, job, cancel):
        if job.outputs:
            ready.append([launcher.is_ready for launcher in self.launchers.running.values()])
        return run(self, job, cancel)

    ready, run = [], Bubblewrap.run
    monkeypatch.setattr(Bubblewrap, "run", noting)
    arena.script("first", "defense", "true")
    arena.attack("later", then=WARM)
    api.run(arena.root, jobs=1)
    assert ready == [[True], [True]]


WORKERS = """
import sys, torch
def work():
    print("total", sum(torch.utils.data.DataLoader(range(5), num_workers=1)).item())
"""


def test_an_entrys_worker_processes_start_warm_too_and_need_a_guard(arena):
    arena.configure(60, "2G")
    arena.entry("guarded", "defense", WORKERS + "if __name__ == '__main__': work()")
    arena.entry("bare", "defense", WORKERS + "work()")
    arena.run()
    assert "start warm" in arena.logs("guarded") and "total 10" in arena.logs("guarded")
    said = advarena("check", arena.submissions / "bare", arena.root, "--no-baselines", code=1).stdout
    assert "use no workers" in " ".join(said.split())
