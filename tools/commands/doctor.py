"""advarena doctor"""

from importlib import metadata
from pathlib import Path

import typer

from ...harness.errors import ArenaError, HarnessError
from ..options import ArenaFolder

LIBRARIES = ("torch", "torchvision", "timm", "safetensors")


def doctor(folder: ArenaFolder = Path()) -> None:
    """Check that this machine, and the arena if there is one, can run a round."""
    from ...harness.arena import SETTINGS_FILE, open_arena
    from ...harness.datasets import load_dataset
    from ...harness.entries import discover
    from ...harness.rounds import runtime
    from ...harness.rounds.probe import probe
    from ...harness.sandbox import Slot, slots
    from ...harness.sandbox.bubblewrap import Bubblewrap
    from ...harness.sandbox.engine import resolve_image
    from ...harness.settings import Settings, format_size
    from ...harness.text import printable
    from ...harness.writing import scratch_folder

    is_arena = folder != Path() or (folder / SETTINGS_FILE).exists()
    settings = open_arena(folder).settings if is_arena else Settings()

    def libraries() -> str:
        return ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)

    def sandbox() -> str:
        with scratch_folder() as scratch:
            staged = scratch / "runtime"
            runtime.stage(staged)
            outcome = probe(Bubblewrap([], scratch), staged, Slot((slots.usable_cores()[0][0],)))
        held = (f"{name} {outcome.limits[name].partition(' ')[2]}" for name in ("memory", "processes", "disk"))
        return f"bubblewrap starts, and limits {', '.join(held)}"

    def images() -> str:
        return ", ".join(f"{name} is {resolve_image(name)[:19]}" for name in listed)

    def machine() -> str:
        return (
            f"{len(slots.usable_cores())} cores, {format_size(slots.usable_memory())} of free memory, "
            f"{len(slots.usable_gpus())} GPUs: {len(slots.machine_slots(settings.limits))} jobs at a time"
        )

    def arena() -> str:
        opened = open_arena(folder)
        images = len(load_dataset(settings, opened.root).listing.ids)
        return f"{images:,} images in the dataset, {len(discover(opened.submissions))} entries"

    docker = settings.docker
    listed = sorted({*docker.images, *docker.aliases.values(), *filter(None, [docker.default])})
    wanted = {libraries: True, sandbox: settings.sandbox != "docker", images: listed, machine: True, arena: is_arena}
    healthy = True
    for check in filter(wanted.get, wanted):
        try:
            mark, finding = "ok", check()
        except (ArenaError, HarnessError, OSError, metadata.PackageNotFoundError) as error:
            mark, finding, healthy = "FAIL", str(error), False
        print(f"{mark:<5}{check.__name__:<10}", printable(finding, keep="\n"))
    if not healthy:
        raise typer.Exit(1)
