"""What a job is asked to do, whichever entry does it."""

from dataclasses import dataclass
from functools import cached_property

from ...common.hashing import shuffled
from ...store import Epsilon, Step


@dataclass(frozen=True)
class ImageSet:
    """The input folder of a job."""

    packs: list[str]
    members: list[int]
    digest: str
    is_shuffled: bool = False

    @cached_property
    def sources(self) -> list[int]:
        """In the order of the file names."""
        return (
            [self.members[at] for at in shuffled(self.digest, len(self.members))] if self.is_shuffled else self.members
        )


@dataclass(frozen=True)
class Assignment:
    """It holds no true label."""

    step: Step
    part: int
    images: ImageSet
    epsilon: Epsilon | None = None
    targets: list[int] | None = None
