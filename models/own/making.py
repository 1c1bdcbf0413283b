"""Calling the class or function that makes a network, with the arguments that its weights or its images settle."""

import inspect
import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from torch import nn

from .source_files import running

CLASSES = re.compile(r"(n|nb|no|num|number_of|out|output)?_?class(es)?(_num)?|(n|num)_(labels|outputs)", re.I)
CHANNELS = re.compile(r"(num_|n_)?(in|input|img|image)_(ch|chans|channels?)", re.I)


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
        parts = (
            part for part in signature.parameters.values() if part.kind not in (part.VAR_POSITIONAL, part.VAR_KEYWORD)
        )
        self.open = {part.name: part.default for part in parts if part.name not in bound}

    def settled(self, classes: int, channels: int, *, over_defaults: bool) -> dict[str, int]:
        """Values for those of its open arguments that go by a usual name for either."""
        return {
            name: default if type(default) is int and not over_defaults else value
            for name, default in self.open.items()
            for pattern, value in ((CLASSES, classes), (CHANNELS, channels))
            if pattern.fullmatch(name) and (over_defaults or type(default) is int or default is inspect.Parameter.empty)
        }

    def __call__(self, settled: Mapping[str, Any]) -> nn.Module:
        required = [name for name, default in self.open.items() if default is inspect.Parameter.empty]
        if lacking := [name for name in required if name not in settled]:
            example = ", ".join(f"{name}=..." for name in lacking)
            raise ValueError(
                f"{self.name} needs arguments. Give them in quotes, as in 'FILE.py:{self.name}({example})'"
            )
        with running(f"calling {self.name}"):
            made = self.make(*self.given, **self.named, **settled)
        found = [part for part in (made if isinstance(made, tuple) else [made]) if isinstance(part, nn.Module)]
        if not found:
            raise ValueError(f"{self.name} must give a torch module, not a {type(made).__name__}")
        return found[0]
