"""The settings of an arena."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from ..common.sizes import parse_size
from ..game import ACCESSES, SCORINGS, THREATS
from ..store import Epsilon

MAX_CLASSES = 10**7
LEAST_GPU_SHARE = 0.01

Size = Annotated[int, BeforeValidator(parse_size)]


def _one_of(names: Collection[str]) -> BeforeValidator:
    def choose(value: object) -> str:
        if (name := str(value).strip().lower()) not in names:  # 2017 may well come without its quotes
            raise ValueError(f"{value!r} is not one of: {', '.join(names)}")
        return name

    return BeforeValidator(choose)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(Table):
    """What one job may use."""

    seconds: float = Field(default=500.0, gt=0, allow_inf_nan=False)
    memory: Size = Field(default=8 * 2**30, ge=32 * 2**20, le=2**62)
    cpus: int = Field(default=1, ge=1)
    gpu: float | None = Field(default=None, ge=0, le=1)  # of one card; unset, it suits the machine and the images
    processes: int = Field(default=512, ge=16)
    disk: Size = Field(default=4 * 2**30, ge=32 * 2**20, le=2**62)
    log: Size = Field(default=256 * 2**10, ge=2**10)

    @field_validator("gpu")
    @classmethod
    def _is_a_usable_share(cls, share: float | None) -> float | None:
        if share and share < LEAST_GPU_SHARE:
            raise ValueError(f"a share of a card is at least {LEAST_GPU_SHARE}")
        return share

    def for_images(self, count: int) -> Limits:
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
    norm: Annotated[str, _one_of(THREATS)] = "linf"
    epsilons: list[Epsilon] = Field(default=[4, 8, 12, 16], min_length=1)
    access: Annotated[str, _one_of(ACCESSES)] = "none"
    scoring: Annotated[str, _one_of(SCORINGS)] = "rate"
    panel: list[str] = []
    batch_size: int = Field(default=100, ge=1)
    count_own_team: bool = False
    sandbox: Literal["auto", "bubblewrap", "docker"] = "auto"
    seed: int = Field(default=0, ge=0, lt=2**32)
    package_index: str | None = None
    limits: Limits = Limits()
    docker: Docker = Docker()

    @field_validator("epsilons", mode="before")
    @classmethod
    def _suit_the_norm(cls, epsilons: Any, info: ValidationInfo) -> Any:
        """Sorted, since the order in which they are written must change nothing."""
        threat = THREATS.get(info.data.get("norm", ""))
        return sorted(threat.EPSILONS.validate_python(epsilons)) if threat else epsilons

    @model_validator(mode="after")
    def _has_an_image(self) -> Settings:
        if self.sandbox == "docker" and self.docker == Docker():
            raise ValueError('sandbox = "docker" needs `images` or a `default` under [docker]')
        return self
