"""Wide ResNets (Zagoruyko and Komodakis 2016), with the layer names of the robustness papers' checkpoints."""

from torch import Tensor, nn
from torch.nn import functional as F

from .classifier import Spec


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.convShortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if inputs != outputs else None

    def forward(self, x: Tensor) -> Tensor:
        activated = self.bn1(x).relu_()
        branch: Tensor = self.conv2(self.bn2(self.conv1(activated)).relu_())
        return branch.add_(x if self.convShortcut is None else self.convShortcut(activated))


class WideResNet(nn.Module):
    def __init__(self, spec: Spec, blocks: int, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(spec.channels, 16, 3, padding=1, bias=False)
        self.block1 = _group(16, 16 * width, blocks, stride=1)
        self.block2 = _group(16 * width, 32 * width, blocks, stride=2)
        self.block3 = _group(32 * width, 64 * width, blocks, stride=2)
        self.bn1 = nn.BatchNorm2d(64 * width)
        self.fc = nn.Linear(64 * width, spec.classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and not module.weight.is_meta:  # which would import torch's compiler
                nn.init.kaiming_normal_(module.weight, mode="fan_out")
        nn.init.zeros_(self.fc.bias)

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn1(self.block3(self.block2(self.block1(self.conv1(x))))).relu_()
        logits: Tensor = self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))
        return logits


def _group(inputs: int, outputs: int, blocks: int, stride: int) -> nn.Module:
    group = nn.Sequential()
    rest = (Block(outputs, outputs, 1) for _ in range(blocks - 1))
    group.add_module("layer", nn.Sequential(Block(inputs, outputs, stride), *rest))
    return group
