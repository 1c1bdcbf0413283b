"""advarena nips2017"""

import os
from pathlib import Path
from typing import Annotated

import typer

from ...harness.errors import ArenaError
from ..options import Jobs, flag
from .run import run


def nips2017(
    attacks_dir: Annotated[Path, flag("attacks_dir", "A folder of non-targeted attacks.")],
    targeted_attacks_dir: Annotated[Path, flag("targeted_attacks_dir", "A folder of targeted attacks.")],
    defenses_dir: Annotated[Path, flag("defenses_dir", "A folder of defenses.")],
    dataset_dir: Annotated[Path, flag("dataset_dir", "The PNG files.")],
    dataset_metadata: Annotated[Path, flag("dataset_metadata", "Their CSV.")],
    intermediate_results_dir: Annotated[Path, flag("intermediate_results_dir", "Becomes an arena.")],
    output_dir: Annotated[Path, flag("output_dir", "Gets the toolkit's CSV files.")],
    epsilon: Annotated[int, typer.Option(min=0, max=255, help="L-inf, in 8-bit levels.")] = 16,
    gpu: Annotated[bool, typer.Option("--gpu/--nogpu", help="Give entries a GPU.")] = False,
    save_all: Annotated[
        bool, typer.Option("--save_all_classification/--nosave_all_classification", help="Write every label too.")
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Run a round from the 2017 dev toolkit's flags, and write its CSV files."""
    from ...harness.sandbox.slots import usable_gpus
    from ...harness.store import Kind
    from ..stored import open_results
    from ..terminal import notice
    from ..toolkit.inputs import make_arena
    from ..toolkit.outputs import write_toolkit_files

    if not gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif not usable_gpus():
        raise ArenaError("--gpu was given, but this machine has no NVIDIA GPU")
    output_dir.mkdir(parents=True, exist_ok=True)
    tracks: dict[Kind, Path] = {"attack": attacks_dir, "targeted_attack": targeted_attacks_dir, "defense": defenses_dir}
    names = make_arena(intermediate_results_dir, tracks, dataset_dir, dataset_metadata, epsilon)
    run(intermediate_results_dir, jobs)
    write_toolkit_files(
        open_results(intermediate_results_dir).require_matches(), names, output_dir, every_label=save_all
    )
    notice(f"The toolkit's files are in {output_dir}")
