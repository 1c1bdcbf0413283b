"""A serial runner that works as the 2017 dev toolkit does, without its containers. It runs only our own scripts."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image


def run_serially(attacks: list[Path], defenses: list[Path], pictures: Path, epsilon: int, work: Path) -> dict[str, int]:
    """One process for each attack on the whole set, and one for each defense on all attacks' images."""
    originals = {path.name: np.asarray(Image.open(path), np.int16) for path in sorted(pictures.glob("*.png"))}
    (pooled := work / "all").mkdir(parents=True)
    for number, attack in enumerate(attacks):
        (output := work / f"attack{number}").mkdir()
        subprocess.run([sys.executable, "main.py", pictures, output, str(epsilon)], cwd=attack, check=True)
        for name, original in originals.items():
            clipped = np.asarray(Image.open(output / name).convert("RGB")).clip(original - epsilon, original + epsilon)
            Image.fromarray(clipped.astype(np.uint8)).save(pooled / f"{number}-{name}")
    counts = {}
    for defense in defenses:
        subprocess.run([sys.executable, "main.py", pooled, work / "result.csv"], cwd=defense, check=True)
        with (work / "result.csv").open() as answers:
            counts[defense.name] = len({name: int(label) for name, label in csv.reader(answers)})
    return counts
