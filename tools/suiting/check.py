"""The one check that every command makes before its costly work."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ... import models
from ...harness.common.errors import ArenaError
from ...models import Classifier
from ...models.own.wrapper import OwnClassifier
from ..datasets.arrays import Arrays, as_images
from . import answers, names
from .rivals import better_rivals

GLANCE, FOR_A_GUESS, SAMPLE = 32, 200, 1000  # images
GO_ON = "If you mean it, pass --allow-mismatch."


@dataclass(frozen=True)
class Pairing:
    """A model and a dataset, with what the user called them."""

    model: Classifier
    data: Arrays
    model_name: str
    data_name: str

    def align_classes(self, allow_mismatch: bool, say: Callable[[str], None]) -> None:
        """Where both have names, the model's outputs are put in the order of the dataset's classes."""
        own, known = self.data.class_names or (), self.model.class_names or ()
        if names.are_names(own) and names.are_names(known):
            found = names.places(own, known)
            if len(found) < len(own) and not allow_mismatch:
                raise ArenaError(
                    f"The class names of {self.data_name} and the model differ: {self.model_name} "
                    f"{names.difference(own, known, found)}. Rename the dataset's classes, or use another model. "
                    "To pair the classes by their numbers, pass --allow-mismatch."
                )
            order = [found[index] for index in sorted(found)]
            if len(found) == len(own) and order != list(range(len(own))):
                names.reorder(self.model, order)
                say(f"{self.model_name} numbers its classes otherwise than {self.data_name}; matched them by name.")
        if (highest := int(self.data.labels.max())) >= self.model.spec.classes:
            first = self.data.first_label
            shifted = highest == self.model.spec.classes and self.data.labels.min() > 0
            raise ArenaError(
                f"{self.data_name} has {self.data.classes} classes, up to label {highest + first}, but "
                f"{self.model_name} has {self.model.spec.classes}. "
                + (f"If its labels count from {first + 1}, pass --first-label {first + 1}." if shifted else "")
            )
        if self.data.classes != self.model.spec.classes:
            say(
                f"{self.model_name} has {self.model.spec.classes} classes, but {self.data_name} shows "
                f"{self.data.classes}, from label {self.data.first_label} on. They are taken for the model's first."
            )

    def images_needed(self) -> int:
        """To test what was guessed, even if the command itself is to use fewer."""
        return FOR_A_GUESS if self._is_open() else GLANCE if self.data.first_label_is_guessed else 0

    def check_answers(self, noise: float = 0) -> None:
        """A model for smoothing may do well only under its `noise`."""
        model, classes, is_open = self.model, self.model.spec.classes, self._is_open()
        generator = torch.Generator().manual_seed(0)
        rows = torch.randperm(len(self.data.labels), generator=generator)[:SAMPLE].numpy()

        def tried(count: int) -> tuple[Tensor, Tensor, Tensor]:
            clean, labels = as_images(self.data.pixels[rows[:count]]), torch.tensor(self.data.labels[rows[:count]])
            versions = [clean, clean + noise * torch.randn(clean.shape, generator=generator)] if noise else [clean]
            results = ((images, labels, models.predict(model, images)) for images in versions)
            return max(results, key=lambda result: int((result[2] == labels).sum()))

        is_partial = self.data.classes < classes and not self._matched_by_name()
        images, labels, given = tried(SAMPLE if is_open or is_partial else GLANCE)
        if len(labels) < len(rows):
            if answers.is_clearly_useful(given == labels, classes):
                return
            images, labels, given = tried(SAMPLE)
        hits = given == labels
        score = f"{self.model_name} gets {int(hits.sum())} of {len(hits)} clean images of {self.data_name} right"

        if shift := answers.better_shift(given, labels, classes):
            step, shifted = shift
            raise ArenaError(
                f"{score}, but {int(shifted.sum())} with each label one {'higher' if step > 0 else 'lower'}, so the "
                f"labels seem to be off by one. {self._shift_remedy(step)} {GO_ON}"
            )
        if is_open and (better := better_rivals(model, images, labels, hits)):
            raise ArenaError(
                f"{score} as it was read, so its normalisation or network was guessed wrong. It does better with:\n"
                + "".join(f"  {options}  ({right} right)\n" for options, right in better)
                + "Pass the values that it was trained with, or the first of these if nobody knows them."
                + " If the guess was right, pass --allow-mismatch."
            )
        if answers.is_near_chance(hits, classes):
            raise ArenaError(f"{score}, which is no better than chance. {self._likely_cause(given, labels)} {GO_ON}")
        if is_partial and (mistaken := answers.mistaken_classes(given, labels)):
            raise ArenaError(
                f"{score}. It has {classes} classes and the dataset {self.data.classes}, which seem to be numbered "
                f"otherwise: {self._described(mistaken)}. Label the images with the model's own numbers. {GO_ON}"
            )

    def _is_open(self) -> bool:
        """Whether the file could be read in another way."""
        guess, is_scaled = self.model.guess, self.data.pixels.shape[1:3] != tuple(self.model.spec.size)
        return bool(guess and (guess.twins or guess.normalisation or (guess.size and is_scaled)))

    def _matched_by_name(self) -> bool:
        return names.are_names(self.data.class_names) and names.are_names(self.model.class_names)

    def _shift_remedy(self, step: int) -> str:
        labels = self.data.labels + step
        if names.are_names(self.data.class_names):
            return "Check that the dataset names all of the model's classes, in its order."
        if labels.min() < 0 or labels.max() >= self.model.spec.classes:
            return "Renumber them, so that the lowest label is the model's first class."
        return f"To count them as the model does, pass --first-label {self.data.first_label - step}."

    def _described(self, mistaken: dict[int, int]) -> str:
        def called(label: int, known: object) -> str:
            return str(known[label] if isinstance(known, tuple | list) else label + self.data.first_label)

        pairs = ((called(a, self.data.class_names), called(b, self.model.class_names)) for a, b in mistaken.items())
        return ", ".join([f"images labelled {label} are taken for {answer}" for label, answer in pairs][:3])

    def _likely_cause(self, given: Tensor, labels: Tensor) -> str:
        mistaken = answers.mistaken_classes(given, labels)
        if len(set(mistaken.values())) > max(1, len(labels.unique()) / 2):
            return f"The labels seem to be in another order than the model's classes: {self._described(mistaken)}."
        if isinstance(self.model, OwnClassifier):
            return "Check --weights, --mean and --std, and that the model was trained for these images and labels."
        if self.model.guess:
            return "Check --architecture, --mean and --std, and that the model was trained for these images and labels."
        return "Was it trained, and for these images and labels? Or are the images adversarial already?"
