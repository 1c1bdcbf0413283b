"""The names in a file that could be those of modules or programs. Too many do little harm, and too few do."""

import re

WORD = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
DASHED = re.compile(r"\b\w{1,99}(?:-\w{1,99}){1,9}", re.ASCII)
IMPORT = re.compile(r"""\bfrom[ \t]+([\w.]+)[ \t]+import\b(?:[ \t]*\(([^()]*)\)|(.*))|\bimport[ \t]+(.*)""")
IMPORT_CALL = re.compile(r"""import_module\(f?["'](\w+)""")
DOCSTRING = re.compile(r'^[ \t]*"""[^"]*"""[ \t]*$', re.MULTILINE)
QUOTED = re.compile(r""""([^"\n]*)"|'([^'\n]*)'""")
# With these, code can load what it never names.
INDIRECT = re.compile(
    r"__import__|import_module|\b(runpy|pkgutil|entry_points|pickle|joblib|dill)\b|\bexec\("
    r"|weights_only *= *False|allow_pickle *= *True"
)


def words(text: str) -> set[str]:
    return {*WORD.findall(text), *DASHED.findall(text)}


def imported(source: str) -> set[str]:
    """The words of its import statements, wherever they stand: also in a script that it holds as a string."""
    statements = (" ".join(parts) for parts in IMPORT.findall(source.replace("\\\n", " ")))
    return words(" ".join(statement.partition("#")[0] for statement in statements)) | {*IMPORT_CALL.findall(source)}


def quoted(source: str) -> set[str]:
    """The words of its strings, such as a command that it runs. Prose would name half of PyPI, so docstrings don't."""
    return words(" ".join(double or single for double, single in QUOTED.findall(DOCSTRING.sub("", source))))
