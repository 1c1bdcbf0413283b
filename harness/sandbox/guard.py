"""Bubblewrap dies with us, but during set-up its child would then wait for it for ever. A guard ends that one."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Its input ends when we do.
SCRIPT = 'while read -r line; do group=$line; done; test -z "$group" || kill -KILL "-$group" 2>/dev/null'


class Guard:
    """For one sandbox at a time."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", SCRIPT], stdin=subprocess.PIPE, bufsize=0, env={}, cwd="/", start_new_session=True
        )

    @contextmanager
    def watching(self, group: int) -> Iterator[None]:
        assert self.process.stdin
        self.process.stdin.write(b"%d\n" % group)
        try:
            yield
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
            raise
        finally:
            self.process.stdin.write(b"\n")

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()
