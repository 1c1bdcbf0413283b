import csv
import json
import shutil

import numpy as np
import torch
from PIL import Image

from advarena import models
from tests.arenas import advarena


def test_clean_accuracy_in_a_round_equals_accuracy_outside(real_data, tmp_path):
    dataset = real_data / "nips2017"
    advarena("init", tmp_path, "--dataset", dataset)
    for baseline in (tmp_path / "submissions" / "baselines").iterdir():
        if baseline.name != "plain":
            shutil.rmtree(baseline)
    advarena("run", tmp_path)
    (row,) = json.loads(advarena("score", tmp_path, "--json").stdout)["defense"]

    table = list(csv.DictReader((dataset / "images.csv").read_text().splitlines()))
    pixels = np.stack([Image.open(dataset / "images" / f"{line['ImageId']}.png").convert("RGB") for line in table])
    predicted = models.predict(models.load("timm:resnet18.a1_in1k"), torch.tensor(pixels).permute(0, 3, 1, 2) / 255)
    assert row["clean_accuracy"] == np.mean(predicted.numpy() + 1 == [int(line["TrueLabel"]) for line in table]) > 0.7
