import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from advarena.submissions.kit import to_8_bit


@given(arrays(np.uint8, 8), arrays(np.float64, 8), st.integers(0, 255))
def test_saved_pixels_are_within_budget_whatever_the_attack_returns(levels, adversarial, epsilon):
    with np.errstate(over="ignore"):
        saved = to_8_bit(adversarial, levels.astype(np.float32) / 255, epsilon)
    assert np.abs(saved.astype(int) - levels).max() <= epsilon


def test_a_full_step_survives_rounding():
    levels = np.arange(8, 248)
    original = levels.astype(np.float32) / 255
    for step in (-8, 8):
        assert (to_8_bit(original + np.float32(step / 255), original, 8) == levels + step).all()


def test_the_kit_counts_classes_from_zero_when_the_dataset_does_not(arena):
    rows = (f"i{index},{index % 4 + 1},{(index + 1) % 4 + 1}" for index in range(12))
    (arena.data / "labels.csv").write_text("\n".join(["ImageId,TrueLabel,TargetClass", *rows]))
    arena.configure(epsilons=[200])
    aim = """
        from advarena.submissions import kit

        def aim(batch):
            assert 0 < batch.seconds < 20
            batch.pixels[:, 0] = 40 * (batch.target_classes[:, None, None] + 1) / 255
            return batch.pixels

        kit.attack(aim, batch_size=5)
    """
    arena.entry("aim", "targeted_attack", aim)
    read = "kit.defend(lambda batch: (batch.pixels[:, 0, 0, 0] * 255 / 40).round() - 1, batch_size=5)"
    arena.entry("read", "defense", f"from advarena.submissions import kit\n{read}")
    arena.run()
    rows = arena.rows()
    assert (rows["read"]["clean_accuracy"], rows["aim"]["score"]) == (1, 1)
