"""Settings that describe and check themselves, so that the command line can be made from them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin


@dataclass(frozen=True)
class About:
    """The second half of a field's `Annotated` type."""

    help: str
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Option:
    name: str
    kind: type
    choices: tuple[str, ...]
    default: Any
    about: About


def options_of(settings: Any) -> Iterator[Option]:
    for field in fields(settings):
        kind, about = get_args(field.type)
        kind = get_args(kind)[0] if field.default is None else kind  # the X of `X | None`
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        yield Option(field.name, str if choices else kind, choices, field.default, about)


def check_options(settings: Any) -> None:
    for option in options_of(settings):
        name, about = option.name, option.about
        value: Any = getattr(settings, name)
        if value is None and option.default is None:
            continue
        if option.choices and value not in option.choices:
            raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(option.choices)}")
        if not isinstance(value, int | float if option.kind is float else option.kind):
            raise ValueError(f"{name} must be of type {option.kind.__name__}, not {value!r}")
        if isinstance(value, int | float) and not about.low <= value <= about.high:
            span = f"at least {about.low:g}" if about.high == math.inf else f"in [{about.low:g}, {about.high:g}]"
            hint = f"; for {value:g} grey levels pass {value:g}/255" if "eps" in name and value > 1 else ""
            raise ValueError(f"{name} must be {span}, not {value:g}{hint}")
