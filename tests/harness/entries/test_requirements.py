import shutil
import tarfile
import zipfile
from contextlib import suppress

import pytest

from advarena.harness import api
from tests.arenas import advarena
from tests.servers import serving


@pytest.fixture
def index(arena):
    (arena.root / "wheels").mkdir()
    arena.configure(package_index="wheels")
    return arena.root / "wheels"


def wheel(index, name, code="", needs=()):
    info = f"{name}-1.0.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n" + "".join(f"Requires-Dist: {n}\n" for n in needs)
    with zipfile.ZipFile(index / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", code)
        archive.writestr(f"{info}/METADATA", metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


def needing(arena, name, text, then=""):
    (arena.defense(name, then=then) / "requirements.txt").write_bytes(text.encode())


def test_wheels_are_installed_once_and_mounted_read_only_for_that_entry(arena, index):
    wheel(index, "top", "from base import VALUE", needs=["base", "numpy"])
    wheel(index, "base", "VALUE = 42")
    needing(
        arena,
        "a",
        "\ufeff# ours\r\nTop==1.0  # pinned\r\n\r\n",
        "import top; print(top.VALUE, os.access(top.__file__, os.W_OK))",
    )
    arena.defense("without", then="import top")
    arena.run()
    assert "42 False" in arena.logs("a") and arena.verdicts() == {"a": "ok", "without": "crashed"}
    shutil.rmtree(index)
    needing(arena, "b", "Top==1.0", "import top")
    assert arena.run() == 1 and arena.verdicts()["b"] == "ok"


def test_no_code_is_built_and_nothing_comes_from_elsewhere(arena, index, tmp_path):
    source = tmp_path / "built-1.0"
    source.mkdir()
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "back"\nbackend-path = ["."]'
    )
    (source / "back.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with tarfile.open(index / "built-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    wheel(tmp_path, "outside")
    wheel(index, "sly", needs=[f"built @ {(index / 'built-1.0.tar.gz').as_uri()}"])
    wheel(index, "far", needs=[f"outside @ {(tmp_path / 'outside-1.0-py3-none-any.whl').as_uri()}"])
    lines = ["built", "sly", "far", f"--find-links {tmp_path}\noutside", f"x @ {source.as_uri()}", "-e .", "a.whl"]
    for number, text in enumerate(lines):
        needing(arena, f"e{number}", text)
    arena.run()
    assert list(arena.verdicts().values()) == ["invalid"] * len(lines) and not (tmp_path / "ran").exists()


def test_an_index_that_is_down_is_our_error(arena, refusing_port):
    arena.configure(package_index=f"http://127.0.0.1:{refusing_port}/simple")
    needing(arena, "a", "anything")
    advarena("run", arena.root, code=1)
    assert arena.verdicts() == {"a": "harness_error"}


@pytest.mark.parametrize(
    ("of_index", "of_package", "verdict"),
    [(200, 404, "invalid"), (404, 404, "harness_error"), (403, 403, "harness_error"), (401, 401, "harness_error")],
)
def test_only_an_index_that_works_can_lack_a_package(arena, of_index, of_package, verdict):
    needing(arena, "a", "anything")
    with serving(lambda request: (of_package if "anything" in request.path else of_index, {}, b"")) as address:
        arena.configure(package_index=f"{address}/secret-token/simple")
        with suppress(api.HarnessError):
            api.run(arena.root)
    (status,) = arena.status().values()
    assert status["verdict"] == verdict and "secret-token" not in status["detail"]


def test_a_folder_of_wheels_that_is_gone_is_our_error(arena):
    arena.configure(package_index="no-such-folder")
    needing(arena, "a", "anything")
    assert "Check `package_index`" in advarena("run", arena.root, code=1).stderr
