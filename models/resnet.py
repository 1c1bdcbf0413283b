"""ResNet-18 for small images, and the pre-activation variants that share its layer names but not its arithmetic."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from .classifier import Spec


@dataclass(frozen=True)
class Variant:
    preactivation: bool = True
    stem_norm: bool = False
    final_norm: bool = False
    # Whether each kind of shortcut takes the block's input after its first batch norm and ReLU, or before.
    activated_projection: bool = False
    activated_identity: bool = False


VARIANTS = {
    "resnet-18": Variant(preactivation=False, stem_norm=True),
    "preact-resnet-18-fast": Variant(final_norm=True),
    "preact-resnet-18-rice": Variant(final_norm=True, activated_projection=True),
    "preact-resnet-18-gairat": Variant(activated_projection=True),
    "preact-resnet-18-wong": Variant(),
    "preact-resnet-18-manifold": Variant(stem_norm=True, activated_projection=True, activated_identity=True),
}


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, variant: Variant) -> None:
        super().__init__()
        self.preactivation = variant.preactivation
        self.bn1 = nn.BatchNorm2d(inputs if variant.preactivation else outputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.shortcut = nn.Sequential()
        if inputs != outputs:
            self.shortcut.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            if not variant.preactivation:
                self.shortcut.append(nn.BatchNorm2d(outputs))
        self.activated_shortcut = variant.activated_projection if inputs != outputs else variant.activated_identity

    def forward(self, x: Tensor) -> Tensor:
        if not self.preactivation:
            branch: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
            branch.add_(self.shortcut(x))
            return branch.relu_()
        activated = self.bn1(x).relu_()
        residual: Tensor = self.conv2(self.bn2(self.conv1(activated)).relu_())
        residual.add_(self.shortcut(activated if self.activated_shortcut else x))
        return residual


class ResNet18(nn.Module):
    def __init__(self, spec: Spec, variant: Variant) -> None:
        super().__init__()

        def stage(inputs: int, outputs: int, stride: int) -> nn.Module:
            return nn.Sequential(Block(inputs, outputs, stride, variant), Block(outputs, outputs, 1, variant))

        self.conv1 = nn.Conv2d(spec.channels, 64, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(64) if variant.stem_norm else None
        self.layer1 = stage(64, 64, 1)
        self.layer2 = stage(64, 128, 2)
        self.layer3 = stage(128, 256, 2)
        self.layer4 = stage(256, 512, 2)
        self.bn = nn.BatchNorm2d(512) if variant.final_norm else None
        self.linear = nn.Linear(512, spec.classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        if self.bn1 is not None:
            x = self.bn1(x).relu_()
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        if self.bn is not None:
            x = self.bn(x).relu_()
        logits: Tensor = self.linear(F.adaptive_avg_pool2d(x, 1).flatten(1))
        return logits
