"""A small project as researchers write them: a script with a network in it, and imports from around it."""

NET = """
import argparse
from torch import nn
from settings import WIDE
from .layers import Gate

parser = argparse.ArgumentParser()
parser.add_argument("--lr", default=0.1)
print("options:", parser.parse_args())


class Net(nn.Module):
    def __init__(self, num_classes, width=4, in_channels=1):
        super().__init__()
        self.head = nn.Linear(36 * width, num_classes)
        self.conv, self.bn, self.gate = nn.Conv2d(in_channels, width, 3, bias=False), nn.BatchNorm2d(width), Gate()

    def forward(self, x):
        features = self.gate(self.bn(self.conv(x))).view(x.size(0), -1)
        return features, self.head(features)


class Wrapping(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Net(2)

    def forward(self, x):
        return self.inner(x)


def small(n_classes=10):
    return Net(n_classes, 2)


def passing_on(**options):
    return Net(width=3, **options)


def taking_none(**options):
    return Net(2, **options)


def deep(depth):
    return depth


if __name__ == "__main__":
    raise RuntimeError("training began")
"""


def project(folder):
    """Its networks take grey images of 8 x 8."""
    (folder / "nets").mkdir(parents=True)
    (folder / "nets/net.py").write_text(NET)
    (folder / "nets/layers.py").write_text("from torch.nn import ReLU as Gate")
    (folder / "settings.py").write_text("WIDE = 8")
    return folder
