"""Making an arena from the toolkit's folders."""

import json
import os
import shutil
from pathlib import Path

from ...harness.arena import SETTINGS_FILE, open_arena
from ...harness.common.errors import ArenaError
from ...harness.common.files import is_clutter
from ...harness.common.text import printable
from ...harness.common.writing import write_atomically
from ...harness.datasets.label_tables import LABEL_COLUMNS, read_records
from ...harness.datasets.problems import Problems
from ...harness.datasets.table_folders import UNLISTED
from ...harness.entries.discovery import BASELINES, METADATA
from ...harness.game.outcomes import CLEAN
from ...harness.publishing.tables import save_csv
from ...harness.store import Kind

MIRROR = ".toolkit"  # made anew by every run
DATASET, SUBMISSIONS = f"{MIRROR}/dataset", f"{MIRROR}/submissions"

Names = dict[Kind, dict[str, str]]  # for each track, from the toolkit's name to the arena's


def make_arena(root: Path, tracks: dict[Kind, Path], pictures: Path, table: Path, epsilon: int) -> Names:
    """Settings that the organiser has added to its arena.toml, such as limits and images, stay."""
    for folder in (*tracks.values(), pictures):
        if not folder.is_dir():
            raise ArenaError(f"{folder} is not a folder")
    if any(root.resolve().is_relative_to(folder.resolve()) for folder in tracks.values()):
        raise ArenaError(f"{root} lies among the entries; choose another --intermediate_results_dir")
    lines = []
    if (root / SETTINGS_FILE).exists():
        if open_arena(root).settings.dataset != DATASET:
            raise ArenaError(f"{root} is another arena; choose another --intermediate_results_dir")
        lines = (root / SETTINGS_FILE).read_text("utf-8-sig").splitlines()
    shutil.rmtree(root / MIRROR, ignore_errors=True)
    (root / MIRROR).mkdir(mode=0o700, parents=True)

    ours: dict[str, object] = {"dataset": DATASET, "submissions": SUBMISSIONS, "epsilons": [epsilon], "scoring": "2017"}
    ours |= _mirror_dataset(pictures, table, root / DATASET)
    theirs = [line for line in lines if line.partition("=")[0].strip() not in ours]
    write_atomically(
        root / SETTINGS_FILE, "\n".join([*(f"{k} = {json.dumps(v)}" for k, v in ours.items()), *theirs, ""])
    )
    return _mirror_entries(tracks, root / SUBMISSIONS)


def _mirror_dataset(pictures: Path, table: Path, folder: Path) -> dict[str, int]:
    """As in the toolkit, the PNGs are the set, and the table may have more rows."""
    records = read_records(table, LABEL_COLUMNS)
    if not records:
        raise ArenaError(f"{table} needs the columns ImageId, TrueLabel and TargetClass")
    files = {
        path.stem.lower(): path
        for path in pictures.iterdir()
        if path.suffix.lower() == ".png" and not is_clutter(path.name)
    }
    if not files:
        raise ArenaError(f"{pictures} holds no PNG files")
    folder.mkdir()
    rows, numbers, problems = {}, set(), Problems(table)
    for record in records:
        if (path := files.get(record.text("ImageId").lower().removesuffix(".png"))) is None and not record.text(
            "TrueLabel"
        ):
            continue
        labels = [
            record.number(column, problems)
            for column in ("TrueLabel", "TargetClass")
            if column == "TrueLabel" or record.text(column)
        ]
        numbers.update(labels)
        if path:
            rows[path] = [f"./{path.name}", *labels]
    problems.add(UNLISTED, *sorted(f"no row for {path.name}" for path in files.values() if path not in rows))
    problems.check()
    for path in files.values():
        (folder / path.name).symlink_to(path.resolve())
    save_csv(folder / "labels.csv", ("ImageId", "TrueLabel", "TargetClass"), rows.values())
    first = min(1, *numbers)
    return {"batch_size": len(files), "first_label": first, "classes": max(2, max(numbers) - first + 1)}


def _mirror_entries(tracks: dict[Kind, Path], submissions: Path) -> Names:
    submissions.mkdir()
    names: Names = {kind: {} for kind in tracks}
    for kind, track in tracks.items():
        for source in sorted(path.parent for path in track.glob(f"*/{METADATA}") if not is_clutter(path.parent.name)):
            name = printable(source.name).replace("\\", "_")
            while (submissions / name).exists() or name in (CLEAN, BASELINES):
                name += f"-{kind}"
            shutil.copytree(source, submissions / name, symlinks=True, copy_function=_link_or_copy)
            _set_kind(submissions / name, kind)
            names[kind][source.name] = name
    return names


def _link_or_copy(source: str, destination: str) -> None:
    if Path(source).is_file():  # not a pipe, which a copy would wait on
        try:
            os.link(source, destination)
        except OSError:
            shutil.copyfile(source, destination)


def _set_kind(entry: Path, kind: Kind) -> None:
    """In the toolkit the folder decides the track, whatever the entry says."""
    for folder, _, _ in os.walk(entry):
        Path(folder).chmod(0o755)  # a copy of a read-only folder could not be removed again
    if (entry / METADATA).is_symlink():
        return
    try:
        write_atomically(entry / METADATA, json.dumps(json.loads((entry / METADATA).read_bytes()) | {"type": kind}))
    except ValueError, TypeError, RecursionError:
        return  # the round says what is wrong with it
