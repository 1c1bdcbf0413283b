"""Entries as people write them without our kit, for timing rounds."""

import json
from pathlib import Path

START = """
import os, sys
import numpy as np
import torch
from PIL import Image
from torch import nn

torch.manual_seed({seed})
names = sorted(name for name in os.listdir(sys.argv[1]) if name.endswith(".png"))

def batches(size):
    for start in range(0, len(names), size):
        part = names[start : start + size]
        pixels = np.stack([np.asarray(Image.open(os.path.join(sys.argv[1], name)).convert("RGB")) for name in part])
        yield part, torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255

def save(part, images):
    for name, pixels in zip(part, (images * 255).round().byte().permute(0, 2, 3, 1).numpy()):
        Image.fromarray(pixels).save(os.path.join(sys.argv[2], name))
"""
SMALL_NET = """
net = nn.Sequential(
    nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(2048, 10)
).eval()
SIZE = 250
"""
HUB_NETS = """
from advarena import models
net, SIZE = models.Ensemble(map(models.load, {weights})).eval(), 5
"""
PGD = """
eps = int(sys.argv[3]) / 255
for part, images in batches(SIZE):
    labels, points = net(images).argmax(1), images.clone()
    for _ in range(10):
        (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(net(points.requires_grad_()), labels), points)
        points = (points.detach() + eps / 4 * gradient.sign()).clamp(images - eps, images + eps).clamp(0, 1)
    save(part, points)
"""
PEER = """
import torchattacks
eps = int(sys.argv[3]) / 255
for part, images in batches(SIZE):
    with torch.no_grad():
        labels = net(images).argmax(1)
    save(part, torchattacks.{call}(images, labels))
"""
CLASSIFY = """
with open(sys.argv[2], "w") as out, torch.no_grad():
    for part, images in batches(SIZE):
        out.writelines(f"{name},{label}\\n" for name, label in zip(part, net(images).argmax(1).tolist()))
"""


def write_entry(
    folder: Path, kind: str, seed: int, body: str, weights: list[str] | None = None, entry_point: str = "main.py"
) -> Path:
    folder.mkdir(parents=True)
    net = HUB_NETS.format(weights=weights) if weights else SMALL_NET
    (folder / "main.py").write_text(START.format(seed=seed) + net + body)
    (folder / "run.sh").write_text('exec python main.py "$@"\n')
    (folder / "metadata.json").write_text(json.dumps({"type": kind, "entry_point": entry_point, "weights": weights}))
    return folder
