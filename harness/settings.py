"""The settings of an arena."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_CLASSES = 10**7
UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*([KMGT]?)I?B?\s*", value.upper())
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
    memory: Size = Field(default=8 * 2**30, ge=32 * 2**20, le=2**62)
    cpus: int = Field(default=1, ge=1)
    processes: int = Field(default=512, ge=16)
    disk: Size = Field(default=4 * 2**30, ge=32 * 2**20, le=2**62)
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
    classes: int | None = Field(default=None, ge=2, le=MAX_CLASSES)
    first_label: int | None = Field(default=None, gt=-(2**31), lt=2**31)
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
