"""arena.toml."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from .errors import ArenaError

UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([KMGT]?)I?B?\s*", value.upper())
    if not match:
        raise ValueError(f'{value!r} is not a size such as "512M" or "8G"')
    return int(float(match[1]) * UNITS[match[2]])


def format_size(size: int) -> str:
    unit = max((unit for unit in UNITS if UNITS[unit] <= max(size, 1)), key=UNITS.__getitem__)
    return f"{size / UNITS[unit]:.4g}{unit or ' bytes'}"


Size = Annotated[int, BeforeValidator(parse_size)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(Table):
    """What one job may use."""

    seconds: float = Field(default=500.0, gt=0, allow_inf_nan=False)
    memory: Size = Field(default=8 * 2**30, ge=32 * 2**20)
    cpus: int = Field(default=1, ge=1)
    processes: int = Field(default=512, ge=16)
    disk: Size = Field(default=4 * 2**30, ge=32 * 2**20)
    log: Size = Field(default=256 * 2**10, ge=2**10)

    def for_images(self, count: int) -> "Limits":
        """`seconds` is per 100 images, and no less for fewer, since loading a model takes as long."""
        return self.model_copy(update={"seconds": self.seconds * max(1, count / 100)})


class Docker(Table):
    """The images that entries may run in."""

    images: list[str] = []
    aliases: dict[str, str] = {}  # from a name that entries give to the image that stands in for it
    default: str | None = None  # with sandbox = "docker", for entries that name no listed image


class Settings(Table):
    dataset: str = "fashion"
    images: int | None = Field(default=None, ge=1)
    image_size: int | None = Field(default=None, ge=1, le=4096)
    classes: int | None = Field(default=None, ge=2)
    first_label: int | None = None
    class_names: list[str] | str | None = None
    training_set: str | None = None
    submissions: str = "submissions"
    exclude: list[str] = []
    entries_per_team: int | None = Field(default=None, ge=1)
    rank_baselines: bool = True
    report_images: bool = True
    epsilons: list[Annotated[int, Field(ge=0, le=255)]] = Field(default=[4, 8, 12, 16], min_length=1)
    batch_size: int = Field(default=100, ge=1)
    count_own_team: bool = False
    sandbox: Literal["auto", "bubblewrap", "docker"] = "auto"
    seed: int = Field(default=0, ge=0, lt=2**32)
    package_index: str | None = None
    limits: Limits = Limits()
    docker: Docker = Docker()

    @model_validator(mode="after")
    def _has_an_image(self) -> "Settings":
        if self.sandbox == "docker" and self.docker == Docker():
            raise ValueError('sandbox = "docker" needs `images` or a `default` under [docker]')
        return self


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(_lower_keys(tomllib.loads(path.read_text("utf-8-sig"))))
    except UnicodeDecodeError as error:
        raise ArenaError(f"{path}: save it as UTF-8 ({error})") from error
    except tomllib.TOMLDecodeError as error:
        raise ArenaError(f"{path}: {error}") from error
    except ValidationError as error:
        raise ArenaError(f"{path}: " + "; ".join(map(_explain, error.errors()))) from error


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Those of the file and of its tables. Deeper ones are names of images."""
    return {
        key.lower(): {name.lower(): item for name, item in value.items()} if isinstance(value, dict) else value
        for key, value in table.items()
    }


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
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
