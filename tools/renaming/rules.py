"""From old names to new ones."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from ...harness.common.errors import ArenaError
from ...harness.common.files import some_of

OPTIMISER_SLOTS = (
    r"/(Adam|AdamW|Momentum|RMSProp|Adagrad|Adadelta|Ftrl)(_\d+)?$|(^|/)beta[12]_power(_\d+)?$"
    r"|\.OPTIMIZER_SLOT/|(^|/)(\w*_)?optimi[sz]ers?(_\w+)?[/.]"
)


@dataclass(frozen=True)
class Rules:
    """Applied in this order. Exclusions see the old name, and each later rule the result of the one before."""

    exclude: Sequence[str] = ()
    remove_prefix: str = ""
    pairs: Sequence[tuple[str, str]] = ()
    is_regex: bool = False
    add_prefix: str = ""
    exclude_slots: bool = False


def new_names(names: Iterable[str], rules: Rules) -> dict[str, str]:
    """For each variable that is kept. A rule that changes nothing is taken for a mistake."""
    renamed = {name: name for name in names}
    sample = some_of(renamed)
    try:
        dropped: set[str] = set()
        for pattern in rules.exclude:
            if not (found := {name for name in renamed if re.search(pattern, name)}):
                raise ArenaError(f"the exclusion {pattern!r} matches none of the variables: {sample}")
            dropped |= found
        if rules.exclude_slots:
            if not (slots := {name for name in renamed if re.search(OPTIMISER_SLOTS, name)}):
                raise ArenaError(
                    f"--exclude_slots finds no optimiser's variables among {sample}. Leave it out, or name them with "
                    "--exclude; --list shows them all."
                )
            dropped |= slots
        renamed = {name: name for name in renamed if name not in dropped}
        for text, change in _changes(rules):
            changed = {old: change(name) for old, name in renamed.items()}
            if changed == renamed:
                raise ArenaError(f"{text} changes none of the variables: {some_of(renamed.values())}")
            renamed = changed
    except re.error as error:
        raise ArenaError(f"{error.pattern!r} is not a regular expression or its replacement: {error}") from error

    if not renamed:
        raise ArenaError("no variable would be left")
    first_with: dict[str, str] = {}
    for old, new in renamed.items():
        if not new:
            raise ArenaError(f"{old} would be left without a name")
        if first_with.setdefault(new, old) != old:
            raise ArenaError(f"{first_with[new]} and {old} would both be called {new}")
    return renamed


def _changes(rules: Rules) -> Iterable[tuple[str, Callable[[str], str]]]:
    if rules.remove_prefix:
        yield f"removing the prefix {rules.remove_prefix!r}", lambda name: name.removeprefix(rules.remove_prefix)
    for old, new in rules.pairs:
        if not old:
            raise ArenaError("--replace_from is empty; to put something in front, use --add_prefix")
        pattern, template = (old, new) if rules.is_regex else (re.escape(old), new.replace("\\", r"\\"))
        yield f"replacing {old!r} with {new!r}", partial(re.sub, pattern, template)
    if rules.add_prefix:
        yield "the prefix", lambda name: rules.add_prefix + name
