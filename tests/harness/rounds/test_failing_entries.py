import csv
import io
import os

import pytest

from advarena.harness import api
from advarena.harness.common.errors import HarnessError
from advarena.harness.publishing.tables import write_csv
from advarena.harness.sandbox.bubblewrap import Bubblewrap
from tests.arenas import advarena, write_entry


def test_each_failure_gets_its_verdict_and_keeps_its_work(arena):
    arena.configure(seconds=3, memory="128M")
    arena.defense("plain")
    arena.attack("crash", then="raise ValueError('the last words')")
    arena.attack("slow", then="print('nearly there'); import time; time.sleep(30)")
    arena.attack("greedy", then="block = b'x' * 2**28; import time; time.sleep(30)")
    arena.attack("corrupt", then="open(outputs + '/' + name, 'wb').write(b'\\x89PNG\\r\\n\\x1a\\nnot really')")
    arena.attack("small", then="Image.new('RGB', (3, 5), (red, index, blue)).save(outputs + '/' + name)")
    arena.script("perl6", "attack", "#!/opt/nowhere/perl6")
    (arena.attack("broken") / "metadata.json").write_text("{")
    arena.run()

    status, rows = arena.status(), arena.rows()
    assert {name: (row["verdict"], rows.get(name, {}).get("points")) for name, row in status.items()} == {
        "plain": ("ok", 1),  # the clean image in place of the corrupt one
        "crash": ("crashed", 12),
        "slow": ("timeout", 12),
        "greedy": ("out_of_memory", 12),
        "corrupt": ("bad_output", 11),
        "small": ("ok", 12),
        "perl6": ("invalid", 0),
        "broken": ("invalid", None),
    }
    assert "the last words" in status["crash"]["detail"]
    assert "1 images resized" in status["small"]["detail"]
    assert "nearly there" in arena.logs("slow") and "seconds 3 " in arena.logs("slow")


def test_a_defense_that_fails_on_clean_images_plays_no_further(arena):
    arena.configure(seconds=2)
    arena.attack("attack")
    arena.defense("slow", then="import time; time.sleep(30)")
    arena.script("mute", "defense", "true")
    arena.defense("rude", "index % 4", then="sys.exit(1)")
    assert arena.run() == 1 + 3 + 1
    rows = arena.rows()
    assert [(rows[name]["score"], rows[name]["complete"]) for name in ("slow", "mute", "rude")] == [
        (0, False),
        (0, False),
        (1, True),
    ]
    assert rows["attack"]["opponents"] == 1
    assert "played no further" in arena.status()["slow"]["detail"]


def test_our_own_errors_are_retried_and_neither_cached_nor_scored(arena, monkeypatch):
    arena.attack("attack")
    arena.defense("plain")
    working, tries = Bubblewrap.run, []

    def fail_attacks(self, job, cancel):
        if job.output_folder == "/output_images":
            tries.append(job)
            raise HarnessError("the machine is on fire")
        return working(self, job, cancel)

    monkeypatch.setattr(Bubblewrap, "run", fail_attacks)
    with pytest.raises(HarnessError, match="no fault of their entries"):
        api.run(arena.root)
    assert len(tries) == 3
    assert arena.verdicts()["attack"] == "harness_error"
    assert arena.rows()["attack"]["score"] is None

    assert arena.run() == 2
    assert arena.rows()["attack"]["score"] == 1


def test_run_fails_while_one_of_our_errors_remains(arena):
    arena.defense("plain")
    arena.entry("hub", "attack", "", weights=["timm/resnet18.a1_in1k"])
    done = advarena("run", arena.root, code=1, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert "no fault of their entries" in done.stderr
    assert arena.verdicts() == {"hub": "harness_error", "plain": "ok"}


def test_nothing_runs_without_a_sandbox(arena, tmp_path):
    arena.defense("plain")
    arena.run()
    arena.script("new", "attack", f"touch {tmp_path}/ran")
    assert "apt-get install bubblewrap" in advarena("run", arena.root, code=1, env={"PATH": "/nowhere"}).stderr
    assert not (tmp_path / "ran").exists()
    assert arena.verdicts() == {"plain": "ok", "new": None}


@pytest.mark.parametrize("name", ["=cmd|x", '[red]\x1b[2Ja,"b\nc', "caf\udce9"])
def test_names_and_logs_stay_text(arena, name):
    write_entry(arena.submissions / name, "attack", r"printf '\033]0;title\007'; exit 1", "run.sh")
    arena.defense("plain")
    shown = advarena("run", arena.root)
    (listed,) = arena.status().keys() - {"plain"}
    text = shown.stdout + shown.stderr + arena.logs(listed)
    assert "\x1b" not in text and listed in shown.stdout and "title" in text
    assert not any(row["attack"].startswith("=") for row in arena.inspect())
    assert ",=" not in (arena.root / "results" / "attack.csv").read_text()


@pytest.mark.parametrize("name", ["=1+1", " @SUM(A1)", "a;=1+1", 'a;"-2', "\t=1", "\uff1d1"])
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_takes(name):
    write_csv(file := io.StringIO(), ["entry", "team"], [[name, name]])
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(file.getvalue()), delimiter=separator) for cell in row]
        assert not any(cell.strip(' "').startswith(("=", "+", "-", "@", "\uff1d")) for cell in cells)


def test_a_name_that_the_terminal_cannot_spell(arena):
    arena.defense("\u9632\u5fa1")
    shown = advarena("run", arena.root, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert r"\u9632\u5fa1" in shown
