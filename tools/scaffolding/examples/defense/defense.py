"""The seven-model defense of 2017, on tf-slim. The first network listed is the detector."""

from typing import Any

import numpy as np

from advarena import defenses
from advarena.submissions import kit, slim

tf, networks = slim.tf, slim.networks()
tf.set_random_seed(kit.task().seed)
images, _ = slim.placeholders()


def seen_by(net: slim.Network) -> Any:
    return tf.clip_by_value(images + tf.sign(tf.random_normal(tf.shape(images))) / 255, 0, 1) if net.noise else images


probabilities = [tf.nn.softmax(net.outputs(seen_by(net))[0]) for net in networks]
session = slim.restored(networks)


def classify(batch: kit.Batch) -> Any:
    detector, *members = session.run(probabilities, {images: slim.channels_last(batch)})
    return defenses.detector_vote(np.stack(members), detector.argmax(1))


kit.defend(classify, slim.BATCH_SIZE)
