"""Has Keras 3 and Keras 2 write one model under two sets of names, into files.tar.xz beside this file."""

import tarfile
import tempfile
from pathlib import Path

import keras
import tf_keras


def model(library, prefix):
    images = library.Input((3, 3, 1), name="images")
    grid = library.layers.Conv2D(2, 2, name=f"{prefix}conv")(images)
    flat = library.layers.Flatten(name="flat")(library.layers.BatchNormalization(name="norm")(grid))
    head = library.layers.Dense(2, activation="softmax", name="softmax" if prefix == "old_" else "head")
    return library.Model(images, head(flat), name="net")


with tempfile.TemporaryDirectory() as folder, tarfile.open(Path(__file__).with_name("files.tar.xz"), "w:xz") as archive:
    for library, suffixes in ((keras, (".keras", ".weights.h5", ".h5")), (tf_keras, ("-2.h5", "-2-weights.h5"))):
        old, new = model(library, "old_"), model(library, "new_")
        new.set_weights(old.get_weights())
        for stem, net in (("old", old), ("new", new)):
            for suffix in suffixes:
                path = Path(folder, stem + suffix)
                (net.save_weights if "weights" in suffix else net.save)(str(path))
                archive.add(path, path.name)
