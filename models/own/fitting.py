"""Finding an own network's weights in a checkpoint, and saying where they don't fit."""

from collections import Counter
from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from ..published.guessing import choose
from ..published.layouts import UNUSED, WRAPPERS, Found, Weights


class Fit:
    """The set of weights that has most of the network's names. Either side may have a prefix that the other lacks."""

    def __init__(self, network: nn.Module, states: Mapping[str, Weights], weights_key: str | None) -> None:
        self.network = network
        state = {name: item for name, item in network.state_dict(keep_vars=True).items() if isinstance(item, Tensor)}
        self.slots = {WRAPPERS.sub("", name): (name, tensor) for name, tensor in state.items()}
        learnt = [name for name, (_, tensor) in self.slots.items() if _is_learnt(name, tensor)]
        # As when a class wraps the network that was trained, to add its normalisation.
        inner = [own for own in _prefixes(min(learnt, default="")) if all(name.startswith(own) for name in learnt)]

        counts: Counter[tuple[str, str, str]] = Counter()
        for own in inner:
            wanted = {name.removeprefix(own) for name in learnt}
            for place, weights in states.items():
                for key in weights:
                    counts.update((own, place, start) for start in _prefixes(key) if key[len(start) :] in wanted)
        (self.inner, *_), most = counts.most_common(1)[0] if counts else (("",), 0)
        best = [(place, prefix) for (own, place, prefix), n in counts.items() if (own, n) == (self.inner, most)]
        self.all = [Found(place, states[place], prefix, []) for place, prefix in best or [(next(iter(states)), "")]]
        is_whole = most == len(learnt)
        self.found, self.choice = choose(self.all, weights_key) if is_whole else (self.all[0], "")
        prefix = self.found.prefix
        under = {key.removeprefix(prefix): tensor for key, tensor in self.found.state.items() if key.startswith(prefix)}
        self.weights = {self.inner + key: tensor for key, tensor in under.items()}
        self.taken = {prefix + key for key in under if self.inner + key in self.slots}

    def other_shapes(self) -> dict[str, tuple[list[int], list[int]]]:
        """As the network has them, and as the file has."""
        pairs = ((name, slot, self.weights.get(name)) for name, (_, slot) in self.slots.items() if not is_lazy(slot))
        return {
            name: (list(slot.shape), list(given.shape))
            for name, slot, given in pairs
            if given is not None and given.shape != slot.shape
        }

    def load(self) -> list[str]:
        """Returns the buffers that the file lacks, which stay as the network made them."""
        absent = [name for name in self.slots if name not in self.weights and "num_batches_tracked" not in name]
        problems = {
            "missing": [name for name in absent if _is_learnt(name, self.slots[name][1])],
            "left over": [
                name.removeprefix(self.inner)
                for name in self.weights
                if name not in self.slots and name.endswith(("weight", "bias")) and not UNUSED.search(name)
            ],
            "of another shape": [f"{name} is {new}, not {old}" for name, (old, new) in self.other_shapes().items()],
        }
        if any(problems.values()):
            lines = (f"  {len(names)} {how}: {some_of(names)}" for how, names in problems.items() if names)
            raise ValueError(
                "\n".join(("the weights do not fit the network:", *lines))
                + "\nCheck the class and its arguments. If only names differ, use `advarena rename-variables`."
            )
        state = {real: self.weights[name] for name, (real, _) in self.slots.items() if name in self.weights}
        self.network.load_state_dict(state, strict=False)
        return absent


def some_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")


def _prefixes(name: str) -> list[str]:
    return ["", *(name[: at + 1] for at, letter in enumerate(name) if letter == ".")]


def _is_learnt(name: str, tensor: Tensor) -> bool:
    return (
        isinstance(tensor, nn.Parameter) or tensor.requires_grad or "running_" in name
    ) and "sub_block1." not in name
