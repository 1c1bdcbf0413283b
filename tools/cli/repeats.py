"""Refusing an option that is given twice, of which Click would keep the last without a word."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption


class RefusesRepeats(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and _loses_a_value(option):
                ctx.fail(f"{' / '.join(option.opts + option.secondary_opts)} is given {count} times; give it once.")
        return super().parse_args(ctx, args)


def refuse_repeats(app: typer.Typer) -> None:
    """In each of its commands, however deep."""
    for command in app.registered_commands:
        command.cls = RefusesRepeats
    for group in app.registered_groups:
        assert group.typer_instance
        refuse_repeats(group.typer_instance)


def _loses_a_value(option: TyperOption) -> bool:
    """A switch does only if it has an opposite."""
    return bool(option.secondary_opts) if option.is_flag else not option.multiple
