"""DeepMind's wide ResNets (Gowal et al. 2020), with the layer names of RobustBench's checkpoints."""

from collections import OrderedDict
from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F

from .classifier import Spec

Gate = Callable[[], nn.Module]


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, gate: Gate) -> None:
        super().__init__()
        self.halves, self.gate = stride == 2, gate()
        self.batchnorm_0 = nn.BatchNorm2d(inputs)
        self.conv_0 = nn.Conv2d(inputs, outputs, 3, stride, padding=0 if self.halves else 1, bias=False)
        self.batchnorm_1 = nn.BatchNorm2d(outputs)
        self.conv_1 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if inputs != outputs else None

    def forward(self, x: Tensor) -> Tensor:
        activated = self.gate(self.batchnorm_0(x))
        # They were trained in JAX, whose "same" padding for a stride of 2 lies to the right and below only.
        padded = F.pad(activated, (0, 1, 0, 1)) if self.halves else activated
        branch: Tensor = self.conv_1(self.gate(self.batchnorm_1(self.conv_0(padded))))
        return branch.add_(x if self.shortcut is None else self.shortcut(activated))


class DMWideResNet(nn.Module):
    def __init__(self, spec: Spec, blocks: int, width: int, gate: Gate) -> None:
        super().__init__()

        def group(inputs: int, outputs: int, stride: int) -> nn.Module:
            first = Block(inputs, outputs, stride, gate)
            rest = (Block(outputs, outputs, 1, gate) for _ in range(blocks - 1))
            return nn.Sequential(OrderedDict(block=nn.Sequential(first, *rest)))

        self.init_conv = nn.Conv2d(spec.channels, 16, 3, padding=1, bias=False)
        self.layer = nn.Sequential(
            group(16, 16 * width, 1), group(16 * width, 32 * width, 2), group(32 * width, 64 * width, 2)
        )
        self.batchnorm, self.gate = nn.BatchNorm2d(64 * width), gate()
        self.logits = nn.Linear(64 * width, spec.classes)

    def forward(self, x: Tensor) -> Tensor:
        features = self.gate(self.batchnorm(self.layer(self.init_conv(x))))
        logits: Tensor = self.logits(F.adaptive_avg_pool2d(features, 1).flatten(1))
        return logits
