"""What an evaluation says of an unusual model."""

from collections.abc import Collection

MASKS = "The model masks its gradients"
# Each finding, and what the ladder does about it.
FINDINGS = {
    "random": ("The model looks random", "A success must hold in most fresh draws"),
    "probabilities": ("The model returns probabilities, not logits", "The attacks work on the logits behind them"),
    "saturated": (f"{MASKS}: cross-entropy saturates", "The attacks use losses that don't"),
    "rounding": (f"{MASKS} by rounding", "The attacks pass gradients straight through it"),
    "pruning": (f"{MASKS} by pruning activations", "The attacks give the pruned ones their gradient back"),
    "switched_off": (f"{MASKS} by switching autograd off", "The attacks switch it on again"),
    "answer": (f"{MASKS} in its answer", "The attacks work on the logits of the networks inside it"),
    "step": (
        f"{MASKS} with a step before its network",
        "The attacks take the network's gradient back through a fitted likeness of that step (BPDA)",
    ),
    "no_gradient": (f"{MASKS}: they are zero or missing, and no network was found inside it", ""),
    "no_scores": ("The model has no gradient, no network that could be found, and no scores that respond", ""),
    "rough": (f"{MASKS}: a search that uses none beat them", ""),
}
# What the ladder may add for such a model.
MEASURES = {
    "eot": "Gradients are averaged over draws (EOT)",
    "square": "Square runs longer and on more images",
    "spsa": "SPSA, which tolerates noise, estimates gradients from its scores",
    "smoothed": "Gradients are averaged over nearby points",
    "transfer": "Gradients are borrowed from a surrogate",
}
WEAKER = "Such attacks are weaker than ones with the model's own gradient, so the figure may be too high"


def notes_on(findings: Collection[str], measures: Collection[str] | None) -> list[str]:
    """`measures` are those of the rungs that ran, or None if a single attack did."""
    found = [(name, *texts) for name, texts in FINDINGS.items() if name in findings]
    if measures is None:
        return [f"{finding}, so one attack may overstate its robustness." for _, finding, _ in found]
    notes = [f"{finding}. {remedy}." if remedy and measures else f"{finding}." for _, finding, remedy in found]
    notes += [f"{text}." for name, text in MEASURES.items() if name in measures]
    return [*notes, f"{WEAKER}."] if measures and {"no_gradient", "no_scores"} & set(findings) else notes
