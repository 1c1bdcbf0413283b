"""Reading arena.toml, and saying what is wrong in it."""

import difflib
import posixpath
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..common.errors import ArenaError
from ..common.sizes import format_size
from .settings import Docker, Limits, Settings

PATHS = ("dataset", "training_set", "submissions", "package_index")
NUMBERS = {"images", "image_size", "classes", "first_label", "entries_per_team", "epsilons", "batch_size", "seed"}
NUMBERS |= set(Limits.model_fields)


def read_settings(path: Path) -> Settings:
    try:
        text = path.read_text("utf-8-sig")
        return Settings.model_validate(_plain_keys(tomllib.loads(text)))
    except UnicodeDecodeError as error:
        raise ArenaError(f"{path}: save it as UTF-8 ({error})") from error
    except ValidationError as error:
        problems = (_line_of(problem["loc"], text) + _explain(problem) for problem in error.errors())
        raise ArenaError(f"{path}: {'; '.join(problems)}") from error
    except (ValueError, RecursionError) as error:
        raise ArenaError(f"{path}: {error}") from error


def _plain_keys(table: dict[str, Any], depth: int = 2) -> dict[str, Any]:
    """Those of the file and of its tables. Deeper ones are names of images."""
    plain = {}
    for key, value in table.items():
        if (name := key.lower().replace("-", "_")) in plain:
            raise ValueError(f"{name} is set twice")
        _check_kind(name, value)
        plain[name] = _plain_keys(value, 1) if isinstance(value, dict) and depth > 1 else value
    return plain


def _check_kind(name: str, value: object) -> None:
    """What the model would let through, and a later step stumble over."""
    if name in PATHS and isinstance(value, str) and "://" not in value:
        is_too_long = len(value) > 1024 or any(len(part.encode()) > 255 for part in value.split("/"))
        if is_too_long or "\0" in value or posixpath.expanduser(value).startswith("~"):
            raise ValueError(f"{name}: {value!r:.80} is no path on this machine")
    if name in ("dataset", "submissions") and value == "":
        raise ValueError(f"{name} is empty")
    if name in NUMBERS and any(isinstance(one, bool) for one in (value if isinstance(value, list) else [value])):
        raise ValueError(f"{name} must be a number, not true or false")


def _line_of(place: tuple[int | str, ...], text: str) -> str:
    key = next((part for part in reversed(place) if isinstance(part, str)), "")
    lines = [n for n, line in enumerate(text.split("\n"), 1) if line.partition("=")[0].strip(" \t[]").lower() == key]
    return f"line {lines[0]}: " if key and len(lines) == 1 else ""


def _explain(problem: Any) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = {name: name for name in Settings.model_fields} | {n: f"{n} under [limits]" for n in Limits.model_fields}
        known |= {name: f"{name} under [docker]" for name in Docker.model_fields if name not in known}
        close = difflib.get_close_matches(problem["loc"][-1], known, n=1)
        if close and problem["loc"][1:] == (close[0],) and close[0] in Settings.model_fields:
            return f"{close[0]} must stand above [{problem['loc'][0]}]"
        return f"unknown setting {place}" + (f" (did you mean {known[close[0]]}?)" if close else "")
    if place in ("limits.memory", "limits.disk", "limits.log") and "ge" in problem.get("ctx", {}):
        return f'{place} must be at least "{format_size(problem["ctx"]["ge"])}"'
    return describe_problem(problem)


def describe_problem(problem: Any) -> str:
    """One of pydantic's, in a line."""
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
