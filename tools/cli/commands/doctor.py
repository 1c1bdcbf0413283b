"""advarena doctor"""

from contextlib import closing
from importlib import metadata
from pathlib import Path

import typer

from ....harness.common.errors import ArenaError, HarnessError
from ..options import ArenaFolder

LIBRARIES = ("torch", "torchvision", "timm", "safetensors")


def doctor(folder: ArenaFolder = Path()) -> None:
    """Check that this machine, and the arena if there is one, can run a round."""
    from ....harness.arena import SETTINGS_FILE, open_arena
    from ....harness.arena.privacy import exposed_folders
    from ....harness.arena.settings import Settings
    from ....harness.common.files import some_of
    from ....harness.common.sizes import format_size
    from ....harness.common.text import printable
    from ....harness.common.writing import scratch_folder
    from ....harness.datasets import load_dataset
    from ....harness.entries import discover
    from ....harness.jobs import staging
    from ....harness.jobs.probe import probe, prove_gpu
    from ....harness.sandbox import Slot, cgroups, gpus, slots
    from ....harness.sandbox.bubblewrap import Bubblewrap
    from ....harness.sandbox.delegation import command_to_delegate
    from ....harness.sandbox.engine import resolve_image

    is_arena = folder != Path() or (folder / SETTINGS_FILE).exists()
    was_exposed = exposed_folders(folder)
    settings = open_arena(folder).settings if is_arena else Settings()

    def libraries() -> str:
        return ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)

    def sandbox() -> str:
        with scratch_folder() as scratch, closing(Bubblewrap([], scratch)) as box:
            staged = scratch / "runtime"
            staging.stage(staged)
            outcome = probe(box, staged, Slot((slots.usable_cores()[0][0],)))
        held = (f"{name} {outcome.limits[name]}" for name in ("memory", "processes", "cpus", "disk"))
        finding = f"bubblewrap starts, and limits {', '.join(held)}"
        if "watchdog" in outcome.limits["memory"] and cgroups.cgroup_of().unified and (start := command_to_delegate()):
            finding += f"\nThe kernel holds limits more firmly than the watchdog. For that, run: {start} advarena run"
        return finding

    def gpu() -> str:
        cards = gpus.usable_gpus()
        with scratch_folder() as scratch:
            staging.stage(staged := scratch / "runtime")
            for card in cards if settings.sandbox != "docker" else ():
                slot = Slot((slots.usable_cores()[0][0],), card)
                with closing(Bubblewrap([], scratch)) as box:
                    prove_gpu(box, staged, slot, ("torch",))
        found = ", ".join(f"{card.name} with {format_size(card.memory)} ({card.uuid})" for card in cards)
        return found if settings.sandbox == "docker" else f"torch computes inside the sandbox on {found}"

    def images() -> str:
        return ", ".join(f"{name} is {resolve_image(name)[:19]}" for name in listed)

    def machine() -> str:
        return (
            f"{len(slots.usable_cores())} cores, {format_size(slots.usable_memory())} of free memory: "
            f"{len(slots.machine_slots(settings.limits))} jobs at a time"
        )

    def arena() -> str:
        opened = open_arena(folder)
        images = len(load_dataset(settings, opened.root).listing.ids)
        return f"{images:,} images in the dataset, {len(discover(opened.submissions))} entries"

    def privacy() -> str:
        if still := exposed_folders(folder):
            raise ArenaError(f"other users can read {some_of(map(str, still))}; its owner must run `chmod 700` on it")
        if was_exposed:
            return f"other users could read {some_of(map(str, was_exposed))}, as after a copy; now they can't"
        return "only the owner can read the stored labels, images and logs"

    docker = settings.docker
    listed = sorted({*docker.images, *docker.aliases.values(), *filter(None, [docker.default])})
    wanted = {libraries: True, sandbox: settings.sandbox != "docker", images: listed, machine: True}
    wanted[gpu] = settings.limits.gpu or (settings.limits.gpu is None and gpus.seems_to_have_a_card())
    wanted |= {arena: is_arena, privacy: is_arena}
    healthy = True
    for check in filter(wanted.get, wanted):
        try:
            mark, finding = "WARN" if check is privacy and was_exposed else "ok", check()
        except (ArenaError, HarnessError, OSError, metadata.PackageNotFoundError) as error:
            is_needed = check is not gpu or bool(settings.limits.gpu)
            mark, finding, healthy = "FAIL" if is_needed else "WARN", str(error), healthy and not is_needed
        print(f"{mark:<5}{check.__name__:<10}", printable(finding, keep="\n"))
    if not healthy:
        raise typer.Exit(1)
