import json
import shutil

from tests.arenas import advarena


def files(arena):
    return {path: path.stat().st_mtime_ns for path in (arena.root / "results" / "report").rglob("*.*")}


def test_a_rebuild_writes_only_what_changed_and_keeps_nothing_of_a_removed_entry(arena):
    arena.attack("push")
    arena.defense("reader")
    arena.run()
    first = files(arena)
    assert advarena("report", arena.root).stdout.strip() == str(arena.root / "results/report/index.html")
    assert files(arena) == first

    arena.attack("pull", red="red - eps", then="print('from-pull')")
    arena.run()
    second = files(arena)
    # The page and its summary, and the defense's list of jobs.
    assert len([path for path in first if second.get(path) != first[path]]) == 3
    shutil.rmtree(arena.submissions / "pull")
    arena.run()
    assert len(files(arena).keys() - first.keys()) == 1 and len(files(arena)) == len(first)  # the summary has a date


def test_the_record_names_the_settings_and_the_content(arena):
    def record():
        arena.run()
        return json.loads((arena.root / "results" / "record.json").read_text())

    arena.attack("push")
    before = record()
    arena.attack("push", red="red")
    after = record()
    assert before["settings"]["epsilons"] == [30] and before["dataset"] == after["dataset"]
    assert before["entries"][0]["digest"] != after["entries"][0]["digest"]
