"""Networks that train in minutes on a CPU."""

from collections import OrderedDict

from torch import Tensor, nn

from .classifier import Spec


def convnet(spec: Spec, width: int) -> nn.Module:
    """Three stages of two 3x3 convolutions, the first strided. SiLU's smooth gradient helps robust training."""
    layers: list[nn.Module] = []
    channels = spec.channels
    for stage_width in (width, 2 * width, 4 * width):
        for stride in (2, 1):
            layers += _convolution(channels, stage_width, stride)
            channels = stage_width
    cells = -(-spec.size[0] // 8) * -(-spec.size[1] // 8)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * cells, spec.classes))


def residual(spec: Spec, widths: tuple[int, ...]) -> nn.Module:
    """In each stage a strided convolution, then two more with a shortcut around them."""
    layers: list[nn.Module] = []
    channels = spec.channels
    for stage, width in enumerate(widths):
        layers += _convolution(channels, width, stride=2, kernel=3 if stage else 4)  # 4 sees every pixel equally often
        layers.append(_Shortcut(*_convolution(width, width), *_convolution(width, width)))
        channels = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, spec.classes))


def fast_mnist(spec: Spec) -> nn.Module:
    """The MNIST network of Wong et al. 2020."""
    return nn.Sequential(
        nn.Conv2d(spec.channels, 16, 4, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 4, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * (spec.size[0] // 4) * (spec.size[1] // 4), 100),
        nn.ReLU(),
        nn.Linear(100, spec.classes),
    )


def trades_mnist(spec: Spec) -> nn.Module:
    """The MNIST network of Zhang et al. 2019."""
    height, width = (((side - 4) // 2 - 4) // 2 for side in spec.size)
    features = _named(
        conv1=nn.Conv2d(spec.channels, 32, 3),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(32, 32, 3),
        pool1=nn.MaxPool2d(2),  # pooling commutes with ReLU, and going first leaves it a quarter of the work
        relu2=nn.ReLU(),
        conv3=nn.Conv2d(32, 64, 3),
        relu3=nn.ReLU(),
        conv4=nn.Conv2d(64, 64, 3),
        pool2=nn.MaxPool2d(2),
        relu4=nn.ReLU(),
    )
    classifier = _named(
        fc1=nn.Linear(64 * height * width, 200),
        relu1=nn.ReLU(),
        dropout=nn.Dropout(0.5),
        fc2=nn.Linear(200, 200),
        relu2=nn.ReLU(),
        fc3=nn.Linear(200, spec.classes),
    )
    return _named(feature_extractor=features, flatten=nn.Flatten(), classifier=classifier)


def gairat_small(spec: Spec) -> nn.Module:
    """The small CIFAR network of Zhang et al. 2021."""
    layers: dict[str, nn.Module] = {}
    channels = spec.channels
    for block, width in enumerate((64, 128, 196), start=1):
        for index in (1, 2):
            layers[f"block{block}_conv{index}"] = nn.Conv2d(channels, width, 3, padding=1)
            layers[f"batchnorm{block}_{index}"] = nn.BatchNorm2d(width)
            layers[f"relu{block}_{index}"] = nn.ReLU()
            channels = width
        layers[f"pool{block}"] = nn.MaxPool2d(2)
    return _named(
        **layers,
        flatten=nn.Flatten(),
        fc1=nn.Linear(channels * (spec.size[0] // 8) * (spec.size[1] // 8), 256),
        relu=nn.ReLU(),
        fc2=nn.Linear(256, spec.classes),
    )


class _Shortcut(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        output = input
        for layer in self:
            output = layer(output)
        return input + output


def _convolution(channels: int, width: int, stride: int = 1, kernel: int = 3) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, kernel, stride, padding=1, bias=False), nn.BatchNorm2d(width), nn.SiLU()]


def _named(**layers: nn.Module) -> nn.Sequential:
    # The names are those of the published checkpoints.
    return nn.Sequential(OrderedDict(layers))
