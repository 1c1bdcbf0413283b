"""The tests that hold on any device, once more with the card in sight."""

from importlib import import_module

import pytest

SUITES = {
    "attacks": "evaluate every_attack known_answers models_as_written transfer unmasking",
    "defenses": "ensemble models_as_written post_training self_training smoothing training",
    "tools": "library_commands",
}
FOR_A_CPU = {
    # They count passes or batches.
    "test_pgd_runs_every_step_unless_told_to_stop",
    "test_it_uses_its_time_and_no_more",
    # They hand tensors on the CPU to inner parts.
    "test_one_short_attack_undoes_each_defense_of_the_gallery",
    "test_the_search_crosses_the_nearest_boundary",
    "test_one_step_is_nesterovs_on_the_two_classes",
    "test_the_best_epoch_is_returned_and_kept_beside_the_last",
    "test_catastrophic_overfitting_is_rolled_back_and_the_attack_strengthened",
    # They are about processes.
    "test_two_processes_take_the_steps_that_one_takes",
    "test_train_survives_a_kill",
    "test_evaluate_survives_a_kill",
}

for folder_name, suites in SUITES.items():
    for suite in suites.split():
        names = vars(import_module(f"tests.{folder_name}.test_{suite}"))
        globals().update({name: value for name, value in names.items() if name[0] != "_" and name not in FOR_A_CPU})

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def deterministic_kernels(monkeypatch):
    monkeypatch.setattr("torch.backends.cudnn.deterministic", True)
