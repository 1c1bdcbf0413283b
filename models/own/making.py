"""Calling the class or function that makes a network, with the arguments that its weights or its images settle."""

import inspect
import re
from collections.abc import Callable
from types import ModuleType

from torch import nn

from .fitting import Fit
from .source_files import running

CLASSES = re.compile(r"(n|nb|no|num|number_of|out|output)?_?class(es)?(_num)?|(n|num)_(labels|outputs)", re.I)
CHANNELS = re.compile(r"(num_|n_)?(in|input|img|image)_(ch|chans|channels?)", re.I)
PASSED_ON = "num_classes"  # tried on a function that takes **options, as torchvision's do
REQUIRED = inspect.Parameter.empty


class Maker:
    """`written` is what the user typed after the colon. Its arguments may use the file's own names."""

    def __init__(self, module: ModuleType, written: str) -> None:
        self.name, _, arguments = written.partition("(")
        with running(f"reading {written}"):
            self.make = eval(self.name, vars(module))
            self.given, self.named = eval(f"(lambda *a, **k: (a, k))({arguments or ')'}", vars(module))
            if isinstance(self.make, nn.Module):  # made by the file already
                self.make = lambda made=self.make: made
            signature = inspect.signature(self.make)
            bound = signature.bind_partial(*self.given, **self.named).arguments
        parts = signature.parameters.values()
        plain = (part for part in parts if part.kind not in (part.VAR_POSITIONAL, part.VAR_KEYWORD))
        self.open = {part.name: part.default for part in plain if part.name not in bound}
        has_classes = any(map(CLASSES.fullmatch, [*signature.parameters, *self.named]))
        self.may_pass_on = not has_classes and any(part.kind is part.VAR_KEYWORD for part in parts)

    def as_written(self, channels: int) -> nn.Module:
        required = {name for name, default in self.open.items() if default is REQUIRED}
        return self._made({name: value for name, value in self._settled(10, channels).items() if name in required})

    def for_data(self, classes: int, channels: int) -> nn.Module:
        return self._made(self._settled(classes, channels))

    def for_weights(self, fit: Callable[[nn.Module], Fit]) -> nn.Module:
        """Where a first try has other shapes than the weights, they show the true numbers of classes and channels."""
        first = self._settled(10, 3)
        first |= {name: default for name in first if type(default := self.open.get(name)) is int}
        shapes = fit(network := self._made(first)).other_shapes().values()
        rows, columns = ({old[at]: new[at] for old, new in shapes if len(old) == len(new) > 1} for at in (0, 1))
        true = {name: (rows if CLASSES.fullmatch(name) else columns).get(value, value) for name, value in first.items()}
        return network if true == first else self._made(true)

    def _settled(self, classes: int, channels: int) -> dict[str, int]:
        """Values for those of its open arguments that go by a usual name for either."""
        settled = {PASSED_ON: classes} if self.may_pass_on else {}
        for name, default in self.open.items():
            is_unset = default is REQUIRED or default is None
            if CLASSES.fullmatch(name) and (is_unset or type(default) is int):
                settled[name] = classes
            elif CHANNELS.fullmatch(name) and (is_unset or default in (1, 3)):  # any other is a layer's width
                settled[name] = channels
        return settled

    def _made(self, settled: dict[str, int]) -> nn.Module:
        if lacking := [name for name, default in self.open.items() if default is REQUIRED and name not in settled]:
            example = f"FILE.py:{self.name}({', '.join(f'{name}=...' for name in lacking)})"
            raise ValueError(f"{self.name} needs arguments. Give them in quotes, as in '{example}'")
        try:
            with running(f"calling {self.name}"):
                made = self.make(*self.given, **self.named, **settled)
        except ValueError:
            if not (self.may_pass_on and PASSED_ON in settled):
                raise
            return self._made({name: value for name, value in settled.items() if name != PASSED_ON})
        found = [part for part in (made if isinstance(made, tuple) else [made]) if isinstance(part, nn.Module)]
        if not found:
            raise ValueError(f"{self.name} must give a torch module, not a {type(made).__name__}")
        return found[0]
