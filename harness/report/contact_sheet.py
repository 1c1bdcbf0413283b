"""Chosen images side by side in one picture."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..common import images
from ..game.outcomes import CLEAN
from ..scoring.inspection import ImageRow, attacks_by_name, class_title
from ..scoring.matches import Matches
from ..store import Blobs
from ..store.packs import read_pack

SIDE, GAP, LINE, ACROSS = 128, 16, 16, 3


def save_contact_sheet(matches: Matches, blobs: Blobs, rows: Sequence[ImageRow], path: Path) -> None:
    """For each row the original, the adversarial image, and their difference stretched to the budget."""
    sources = matches.record.sources
    positions = {image: source for source, image in enumerate(sources.ids)}
    wanted: dict[str, set[int]] = {CLEAN: {positions[row.image] for row in rows}}
    for row in rows:
        wanted.setdefault(row.attack, set()).add(positions[row.image])
    pixels = {
        (attack, source): images.decode(io.BytesIO(png))
        for attack, chosen in wanted.items()
        for pack, _ in matches.packs(attacks_by_name(matches)[attack])
        for source, png in read_pack(blobs, pack, chosen)
    }

    width, height = 3 * (SIDE + 2) + GAP, SIDE + 3 * LINE + GAP
    sheet = Image.new("RGB", (GAP + width * min(ACROSS, len(rows)), GAP + height * -(-len(rows) // ACROSS)), "white")
    font = ImageFont.load_default(12)
    for index, row in enumerate(rows):
        tile, source = Image.new("RGB", (width - GAP, height), "white"), positions[row.image]
        panels = [original := pixels[CLEAN, source]]
        if (changed := pixels.get((row.attack, source))) is not None:
            stretched = 127.5 + (changed.astype(np.int16) - original) * (127.5 / max(1, row.epsilon))
            panels += [changed, stretched.round().astype(np.uint8)]
        for place, panel in enumerate(panels):
            picture = Image.fromarray(images.with_channels(panel, 3))
            scale = SIDE / max(picture.size)
            size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
            tile.paste(picture.resize(size, Image.Resampling.NEAREST), (place * (SIDE + 2), 0))
        caption = (
            f"{row.attack} vs {row.defense}",
            f"{row.image}, epsilon {row.epsilon}: {row.outcome}",
            f"is {class_title(sources, row.true_label):.28}, called {class_title(sources, row.predicted) or 'nothing'}",
        )
        for line, text in enumerate(caption):
            ImageDraw.Draw(tile).text((0, SIDE + 2 + line * LINE), text, "black", font)
        sheet.paste(tile, (GAP + index % ACROSS * width, GAP + index // ACROSS * height))
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path, "PNG")
