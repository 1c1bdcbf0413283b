"""Failures that are explained to the user rather than shown as a traceback."""


class ArenaError(Exception):
    """Something that the organiser can put right: a setting, a dataset, the machine."""


class InvalidEntry(Exception):
    """An entry that can't be started. The message is for its author."""


class HarnessError(Exception):
    """Our fault or the machine's, and so never charged to an entry."""


class Damaged(HarnessError):
    """One of our own files is gone or changed. A round makes it again."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause}; `advarena run` makes it again"
