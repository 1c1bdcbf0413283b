import pytest

from advarena.harness.runtime import mentions
from advarena.harness.runtime.installed import Installed


@pytest.mark.parametrize(
    "source",
    [
        "import a, wanted.sub as b",
        "if x: from wanted.sub import thing",
        "from advarena.submissions import (\n    kit,\n    wanted,\n)",
        "import a, \\\n    wanted",
        'SCRIPT = """\nimport wanted\n"""',
        "os.system('python -m wanted')",
    ],
)
def test_each_way_of_naming_a_module_is_seen_and_prose_is_not(source):
    source = f'"""Prose on\ntwo lines."""\n{source}  # a remark\nvariable = 1\n'
    words = mentions.imported(source) | mentions.quoted(source)
    assert "wanted" in words and words.isdisjoint({"Prose", "lines", "remark", "variable"})


def test_the_real_packages_behind_an_import():
    installed = Installed()
    assert installed.behind({"os", "PIL"}) == {"python", "pillow"}
    kit = installed.behind({"advarena", "kit"})
    assert kit >= {"advarena", "torch", "timm", "sympy", "numpy"} and kit.isdisjoint({"tensorflow", "pytest", "ruff"})
    assert "tensorflow" in installed.behind({"advarena", "slim"})
