import numpy as np

from tests.arenas import advarena

LOOK = """
import numpy as np
offered = np.load("/training_set.npz")
writable = os.access("/training_set.npz", os.W_OK)
print("offered", offered["images"][:, 0, 0, 1].tolist(), offered["labels"].tolist(), writable)
"""


def test_entries_get_the_training_set_without_the_rounds_own_images(arena):
    def offer(*indices):
        images = np.array([np.full((8, 8, 3), (40 * (index % 4 + 1), index, 0)) for index in indices], np.uint8)
        np.savez(arena.root / "train.npz", images=images, labels=np.array(indices) % 4)

    offer(3, 21, 22)
    arena.configure(training_set="train.npz")
    arena.defense("learner", then=LOOK)
    assert (arena.run(), arena.run()) == (1, 0) and "offered [21, 22] [1, 2] False" in arena.logs("learner")
    offer(23)
    assert "the training set changed" in advarena("score", arena.root).stderr
    assert arena.run() == 1
    arena.configure(training_set="train.npz", images=5)
    assert "the dataset or its settings changed" in (said := advarena("score", arena.root).stderr)
    assert "can't be read" not in said
    arena.configure(training_set="train.npz", images=1000)
    offer(3)
    assert "give their labels away" in advarena("run", arena.root, code=1).stderr
