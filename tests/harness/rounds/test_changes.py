"""Results outlive harmless changes. Any other change runs its jobs again, and is named first."""

import os

import pytest

from tests.arenas import advarena
from tests.harness.entries.test_requirements import wheel


class Site:
    """A folder of packages that the harness and its jobs see."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        folder.chmod(0o755)

    def install(self, name, version, module=None, needs=(), program=None):
        for old in self.folder.glob(f"{name}-*"):
            old.rename(self.folder / f"{name}-{version}.dist-info")
        (info := self.folder / f"{name}-{version}.dist-info").mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: {name}\n" + "".join(f"Requires-Dist: {need}\n" for need in needs))
        (info / "RECORD").write_text(f"{module or name}.py,,\n" + (f"../../../bin/{program},,\n" if program else ""))
        (code := self.folder / f"{module or name}.py").write_text(f"VERSION = {version!r}")
        code.chmod(0o644)


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path / "site-packages")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(site.folder), os.getenv("PYTHONPATH")])))
    return site


def run(arena):
    """How many jobs ran, and what was said before the first."""
    said = advarena("run", arena.root).stderr
    return int(said.partition("Ran ")[2].split()[0]), said.partition("At most")[0]


def test_harmless_changes_run_nothing_again(arena, site):
    arena.configure(epsilons=[10, 30, 20])
    arena.attack("push", then="from advarena.submissions import kit  # unrelated")
    arena.defense("reader")
    arena.run()
    before = arena.score(), arena.inspect()

    site.install("unrelated", "1.0")
    assert arena.run() == 0
    site.install("unrelated", "2.0")
    arena.data.rename(arena.root / "renamed")
    arena.configure(epsilons=[30, 20, 10], dataset="renamed", tables='log = "1M"')
    assert advarena("score", arena.root).stderr == ""
    assert arena.run() == 0 and (arena.score(), arena.inspect()) == before


def test_a_package_counts_for_the_entries_that_may_use_it(arena, site):
    site.install("top_shelf", "1.0", "shelf", needs=["base[more]", "optional; extra == 'all'"])
    site.install("base", "1.0", needs=["deep; extra == 'more'"])
    for name in ("deep", "optional", "computed"):
        site.install(name, "1.0")
    site.install("toolbox", "1.0", program="some-tool")
    arena.defense("imports", then="import os, shelf as s")
    arena.defense("tries", then="try: from later import VERSION\nexcept ImportError: pass")
    arena.defense("hides", then="__import__('comp' + 'uted')")
    arena.script("calls", "defense", "some-tool; ls $1 | sed 's/$/,0/' > $2")
    arena.run()
    assert set(arena.verdicts().values()) == {"ok"}

    # An entry that hides what it imports depends on all that was there when it first played.
    for name, jobs in {"deep": 2, "optional": 1, "computed": 1}.items():
        site.install(name, "2.0")
        assert f"{name} (1.0 to 2.0)" in advarena("score", arena.root).stderr
        ran, said = run(arena)
        assert ran == jobs and f"{name} (1.0 to 2.0)" in said
    site.install("toolbox", "2.0", program="some-tool")
    assert arena.run() == 2
    site.install("later", "1.0")
    ran, said = run(arena)
    assert ran == 1 and "later (new)" in said


def test_a_failed_job_gets_another_try_with_other_packages_or_a_longer_log(arena, site):
    arena.defense("fine")
    arena.defense("fails", then="__import__('abs' + 'ent')")
    assert (arena.run(), arena.run()) == (2, 0)
    arena.configure(tables='log = "1M"')
    assert arena.run() == 1
    site.install("absent", "1.0")
    ran, said = run(arena)
    assert ran == 1 and "jobs that failed get another try" in said and arena.verdicts()["fails"] == "ok"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seconds": 21}, "limits.seconds went from 20 to 21"),
        ({"tables": "processes = 99"}, "limits.processes went from 512 to 99"),
        ({"seed": 1}, "seed went from 0 to 1"),
        ({"epsilons": [25]}, "epsilons went from [30] to [25]"),
        ({"classes": 5}, "classes went from unset to 5"),
    ],
)
def test_a_setting_that_could_alter_a_result_is_named_before_its_jobs_run(arena, settings, cause):
    arena.attack("push")
    arena.run()
    arena.configure(**settings)
    assert cause in advarena("run", arena.root, "--dry-run").stderr
    ran, said = run(arena)
    assert ran == 1 and f"Since round 1: {cause}" in said


def test_the_packages_that_an_entry_asked_for_are_not_fetched_again(arena, site):
    site.install("present", "1.0")
    (site.folder / "present-1.0.dist-info" / "METADATA").write_text(
        "Metadata-Version: 2.1\nName: present\nVersion: 1.0"
    )
    (wheels := arena.root / "wheels").mkdir()
    wheel(wheels, "fetched", needs=["present"])
    arena.configure(package_index="wheels")
    (arena.defense("d", then="import fetched") / "requirements.txt").write_text("fetched")
    arena.run()
    wheels.rename(arena.root / "gone")
    site.install("unrelated", "1.0")
    assert arena.run() == 0 and arena.verdicts() == {"d": "ok"}
    (arena.root / "gone").rename(wheels)
    (site.folder / "present-1.0.dist-info").rename(site.folder / "present-2.0.dist-info")
    assert arena.run() == 1


def test_code_too_large_to_search_is_taken_to_use_every_package(arena, site):
    site.install("buried", "1.0")
    for name, suffix in {"code": "py", "data": "json"}.items():
        folder = arena.defense(name)
        for number in range(5):
            (folder / f"part{number}.{suffix}").write_text(f"{number}\n" * (2**21 - 1))
    arena.run()
    site.install("buried", "2.0")
    assert arena.run() == 1
