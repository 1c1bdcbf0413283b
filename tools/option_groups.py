"""Command-line options made from a dataclass of settings, so that each is declared once."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, TypeVar

import typer

from ..defenses.options import Option, options_of
from .options import fraction

Command = TypeVar("Command", bound=Callable[..., None])

SPELLINGS = {"lam": ["--lambda"], "lam_max": ["--lambda-max"], "lam_schedule": ["--lambda-schedule"]}


def with_options(settings: Any, only: Collection[str] | None = None) -> Callable[[Command], Command]:
    """The command's `**options` gets every field, as None where the user gave nothing."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [part for part in signature.parameters.values() if part.kind != part.VAR_KEYWORD]
        added = [_parameter(option) for option in options_of(settings) if only is None or option.name in only]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ |= {part.name: part.annotation for part in added}
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _parameter(option: Option) -> inspect.Parameter:
    flag = option.name.replace("_", "-")
    names = [f"--{flag}/--no-{flag}"] if option.kind is bool else SPELLINGS.get(option.name, [f"--{flag}"])
    default = f"{option.default:.4g}" if option.kind is float and option.default else str(option.default)
    shown = "" if option.default is None or option.kind is bool else f" Default: {default}."
    choices = f" One of: {', '.join(option.choices)}." if option.choices else ""
    details: dict[str, Any] = {"parser": fraction, "metavar": "NUMBER"} if option.kind is float else {}
    declared = typer.Option(*names, help=option.about.help + choices + shown, show_default=False, **details)
    annotation = Annotated[option.kind | None, declared]  # type: ignore[name-defined]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
