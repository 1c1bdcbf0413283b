"""Sizes in bytes, as people write them."""

import re

UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*([KMGT]?)I?B?\s*", value.upper())
    if not match:
        raise ValueError(f'{value!r} is not a size such as "512M" or "8G"')
    return int(float(match[1]) * UNITS[match[2]])


def format_size(size: int) -> str:
    unit = max((unit for unit in UNITS if UNITS[unit] <= max(size, 1)), key=UNITS.__getitem__)
    return f"{size / UNITS[unit]:.4g}{unit or ' bytes'}"
