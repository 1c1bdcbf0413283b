"""The commands that read a store, on a very large one."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

from ...harness.common.errors import HarnessError
from .large_arena import write_large_arena

COMMANDS = {
    "--help": ["--help"],
    "status": ["status"],
    "score": ["score"],
    "inspect, one matchup": ["inspect", "--csv", "--attack", "team0/attack", "--defense", "team0/defense"],
    "report, first": ["report"],
    "report, again": ["report"],
}


def measure(entries: int) -> Iterator[dict[str, object]]:
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as apart:  # a command's peak memory starts from that of its parent
            apart.submit(write_large_arena, root := Path(folder) / "arena", entries, entries).result()
        for name, arguments in COMMANDS.items():
            started, command = perf_counter(), [sys.executable, "-m", "advarena.tools", *arguments]
            process = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                raise HarnessError(f"advarena {name} failed")
            yield {"command": name, "seconds": round(perf_counter() - started, 2), "MB": usage.ru_maxrss // 1024}
