"""The five-model iterative FGSM of 2017, on tf-slim: a random corner, then 9 steps on the mean logits."""

import numpy as np

from advarena.submissions import kit, slim

tf, networks, generator = slim.tf, slim.networks(), np.random.default_rng(kit.task().seed)
images, labels = slim.placeholders()
logits = sum(net.weight * net.outputs(images)[0] for net in networks) / sum(net.weight for net in networks)
(gradient,) = tf.gradients(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), images)
session = slim.restored(networks)


def perturb(batch: kit.Batch) -> np.ndarray:
    clean = slim.channels_last(batch)
    predicted = session.run(logits, {images: clean}).argmax(1)
    start = clean + batch.eps * generator.choice([-1, 1], clean.shape)
    return slim.sign_steps(batch, start, lambda points: session.run(gradient, {images: points, labels: predicted}), 9)


kit.attack(perturb, slim.BATCH_SIZE)
