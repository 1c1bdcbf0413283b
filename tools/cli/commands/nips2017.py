"""advarena nips2017"""

from pathlib import Path
from typing import Annotated

import typer

from ..options import Jobs, flag
from .run import play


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
    from ....harness.arena import open_arena
    from ....harness.rounds.beginning import Wishes
    from ....harness.store import Kind
    from ...nips2017.inputs import make_arena
    from ...nips2017.outputs import write_toolkit_files
    from ..stored import open_results
    from ..terminal import notice

    output_dir.mkdir(parents=True, exist_ok=True)
    tracks: dict[Kind, Path] = {"attack": attacks_dir, "targeted_attack": targeted_attacks_dir, "defense": defenses_dir}
    names = make_arena(intermediate_results_dir, tracks, dataset_dir, dataset_metadata, epsilon)
    play(intermediate_results_dir, Wishes(gpu=float(gpu)), jobs, None)
    write_toolkit_files(
        open_results(open_arena(intermediate_results_dir)).require_matches(), names, output_dir, every_label=save_all
    )
    notice(f"The toolkit's files are in {output_dir}")
