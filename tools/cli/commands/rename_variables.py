"""advarena rename-variables"""

from pathlib import Path
from typing import Annotated

from ....harness.common.errors import ArenaError
from ..options import flag


def rename_variables(
    checkpoint_dir: Annotated[Path, flag("checkpoint_dir", "A checkpoint's prefix, file or folder.")],
    output_dir: Annotated[str | None, flag("output_dir", "The new prefix or file, or a folder for it.")] = None,
    replace_from: Annotated[list[str] | None, flag("replace_from", "Text to replace. Repeatable.")] = None,
    replace_to: Annotated[list[str] | None, flag("replace_to", "Its replacement, one for each.")] = None,
    regex: Annotated[bool, flag("regex", r"Those are regular expressions, with \1 for a group.")] = False,
    add_prefix: Annotated[str, flag("add_prefix", "Put this in front of every name, last of all.")] = "",
    remove_prefix: Annotated[str, flag("remove_prefix", "Take this off the front, first of all.")] = "",
    exclude: Annotated[list[str] | None, flag("exclude", "Leave out what this regular expression finds.")] = None,
    exclude_slots: Annotated[bool, flag("exclude_slots", "Leave out TensorFlow's optimiser variables.")] = False,
    list_only: Annotated[bool, flag("list", "Print names, dtypes and shapes, and write nothing.")] = False,
    dry_run: Annotated[bool, flag("dry_run", "Print the new names, and write nothing.")] = False,
    overwrite: Annotated[bool, flag("overwrite", "Replace the output, even if it is the source.")] = False,
) -> None:
    """Copy a TensorFlow, Keras, PyTorch or safetensors checkpoint with its variables renamed."""
    from ....harness.common.text import printable
    from ...renaming.locating import open_checkpoint
    from ...renaming.rules import Rules, new_names
    from ...renaming.writing import write_renamed
    from ..terminal import notice

    if len(replace_from or ()) != len(replace_to or ()):
        raise ArenaError("give one --replace_to for each --replace_from")
    pairs = list(zip(replace_from or (), replace_to or (), strict=True))
    rules = Rules(exclude or (), remove_prefix, pairs, regex, add_prefix, exclude_slots)
    if not (output_dir or list_only or dry_run):
        raise ArenaError(
            "say where to write with --output_dir; the source is left as it is. Or try --dry_run or --list."
        )

    source = open_checkpoint(checkpoint_dir)
    renamed = new_names(source.variables, rules)
    for name, variable in source.variables.items():
        fate = "is left out" if name not in renamed else "stays" if renamed[name] == name else f"-> {renamed[name]}"
        if not list_only:
            print(printable(f"{name} {fate}"))
        elif name in renamed:
            print(printable(renamed[name]), variable.dtype, list(variable.shape), sep="\t")
    if output_dir and not (list_only or dry_run):
        output = Path(output_dir)
        into_folder = output.is_dir() or output_dir.endswith("/") or (checkpoint_dir.is_dir() and not output.suffix)
        path = write_renamed(source, renamed, output, into_folder=into_folder, overwrite=overwrite)
        notice(f"Wrote {len(renamed)} variables to {path}, and read them back unchanged.")
