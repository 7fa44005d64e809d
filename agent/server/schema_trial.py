"""Compiling a client's schema in another process first.

Compiling holds Python's lock and cannot be interrupted, and a few kilobytes of regular expressions can take
many seconds. So only a schema that has proved quick is compiled in the server's own process.
"""

from __future__ import annotations

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import lru_cache

from demur.errors import DemurError, InputError
from demur.tasks import schemas
from demur.tasks.output import load_output

CPU_SECONDS = 0.4
_WALL_SECONDS = 30.0
_TOO_SLOW = 3


def check_schema(schema: schemas.Schema) -> None:
    """Raises `InputError` unless the schema is within the limits, and compiles quickly or fails quickly."""
    if not _is_quick(schemas.as_text(schema)):
        raise InputError(
            f"The schema takes over {CPU_SECONDS:g} s to compile. Simplify it, above all any `pattern`."
        )


@lru_cache(maxsize=256)
def _is_quick(text: str) -> bool:
    command = [sys.executable, "-P", "-m", __name__]
    try:
        ran = subprocess.run(
            command, input=text.encode(), capture_output=True, timeout=_WALL_SECONDS, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        return False
    if ran.returncode == 1:
        cause = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise DemurError(f"The schema could not be tried: {cause}")
    return ran.returncode == 0


def _compile_input() -> None:
    load_output({"type": "object"})  # so that imports are not counted
    schema = json.loads(sys.stdin.buffer.read())
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
    start = time.process_time()
    with suppress(InputError):  # the server will meet the same, and tell the client
        load_output(schema)
    sys.exit(_TOO_SLOW if time.process_time() - start > CPU_SECONDS else 0)


if __name__ == "__main__":
    _compile_input()
