"""Recognising a shell script that only starts Python, as most entries in the 2017 format do."""

import re

MOST_BYTES = 2**14

SPACE = r"(?:[ \t]|\\\n)++"
OWN_FOLDER = r'\$\(dirname (?:"\$0"|\$0|"\$\{BASH_SOURCE\[0\]\}")\)'
EXPANSION = rf"\$[\w@*]|\$\{{(?:\w++|@)\}}|{OWN_FOLDER}"
WORD = rf"""(?:[\w./=:,+@%-]|{EXPANSION}|"(?:[^"`$\\]|{EXPANSION})*+"|'[^']*+')++"""
WORDS = rf"(?:{SPACE}{WORD})*+"
LINE_END = rf"(?:{SPACE}(?:#.*+)?)?\n"
COMMENT = r"[ \t]*+(?:#.*+)?\n"
# A job's own variables are exported already, so assigning to one would reach Python.
EXPORTED = r"(?:PATH|HOME|USER|LANG|PWD|\w*_THREADS|(?:PYTHON|HF_|GLIBC_|CUDA_|NVIDIA_|LD_|ADVARENA_)\w*)="
OPTIONS = r"(?: +(?:-[euxv]*o +pipefail|-[euxv]+))"
HARMLESS = rf"(?!{EXPORTED})[A-Za-z_]\w*+={WORD}|set{OPTIONS}+|(?:cd|echo|mkdir){WORDS}"
PYTHON = rf"""(?:exec{SPACE})?python3?{SPACE}(?:-u{SPACE})?(?!-){WORD}(?:(?<=\.py)|(?<=\.py["'])){WORDS}"""
SHELL = rf"#! *(?:\S*/env +|\S*/)(?:ba)?sh{OPTIONS}? *\n|(?!#!)"
WRAPPER = rf"(?:{SHELL})(?:{COMMENT}|[ \t]*+(?:{HARMLESS}){LINE_END})*+[ \t]*+{PYTHON}{LINE_END}(?:{COMMENT})*+"


def only_starts_python(script: bytes) -> bool:
    """Whether `python SCRIPT.py` is its last command, and runs with the environment and streams that the shell had."""
    text = script.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return len(script) <= MOST_BYTES and re.fullmatch(WRAPPER, text + "\n") is not None
