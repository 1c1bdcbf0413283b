"""Command-line options made from a dataclass of settings, so that each is declared once."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from .options import fraction

SPELLINGS = {"lam": ["--lambda"], "lam_max": ["--lambda-max"], "lam_schedule": ["--lambda-schedule"]}


def with_options[Command: Callable[..., None]](
    settings: Any, only: Collection[str] | None = None
) -> Callable[[Command], Command]:
    """The command's `**options` gets every field, as None where the user gave nothing."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [part for part in signature.parameters.values() if part.kind != part.VAR_KEYWORD]
        added = [_parameter(field) for field in fields(settings) if only is None or field.name in only]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ |= {part.name: part.annotation for part in added}
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _parameter(field: Field[Any]) -> inspect.Parameter:
    kind, *_, about = get_args(field.type)
    kind = get_args(kind)[0] if field.default is None else kind  # the X of `X | None`
    kind, choices = (str, get_args(kind)) if get_origin(kind) is Literal else (kind, ())
    flag = field.name.replace("_", "-")
    names = [f"--{flag}/--no-{flag}"] if kind is bool else SPELLINGS.get(field.name, [f"--{flag}"])
    default = f"{field.default:.4g}" if kind is float and field.default else str(field.default)
    shown = "" if field.default is None or kind is bool else f" Default: {default}."
    listed = f" One of: {', '.join(choices)}." if choices else ""
    details: dict[str, Any] = {"parser": fraction, "metavar": "NUMBER"} if kind is float else {}
    declared = typer.Option(*names, help=about.description + listed + shown, show_default=False, **details)
    annotation = Annotated[kind | None, declared]  # type: ignore[valid-type]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
