"""The two-model targeted attack of 2017, on tf-slim: 22 steps down the weighted losses, auxiliary heads included."""

import numpy as np

from advarena.submissions import kit, slim

HEAD_WEIGHTS = (1.0, 0.4)

tf, networks = slim.tf, slim.networks()
images, targets = slim.placeholders()
loss = sum(
    tf.losses.softmax_cross_entropy(tf.one_hot(targets, head.shape[1]), head, net.weight * weight, label_smoothing=0.1)
    for net in networks
    for head, weight in zip(net.outputs(images), HEAD_WEIGHTS, strict=False)
)
(descent,) = tf.gradients(-loss, images)
session = slim.restored(networks)


def perturb(batch: kit.Batch) -> np.ndarray:
    def gradient(points: np.ndarray) -> np.ndarray:
        return np.asarray(session.run(descent, {images: points, targets: batch.target_classes}))

    return slim.sign_steps(batch, slim.channels_last(batch), gradient, 22)


kit.attack(perturb, slim.BATCH_SIZE)
