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
from functools import lru_cache

from demur.errors import DemurError, InputError
from demur.tasks import schemas
from demur.tasks.output import load_output

CPU_SECONDS = 0.4
_WALL_SECONDS = 30.0
_TOO_SLOW = f"The schema takes over {CPU_SECONDS:g} s to compile. Simplify it, above all any `pattern`."


def check_schema(schema: schemas.Schema) -> None:
    """Raises `InputError` unless the schema is safe to give to `load_output`, which may still refuse it."""
    objection = _in_another_process(schemas.as_text(schema))
    if objection:
        raise InputError(objection)


def objection_to(text: str) -> str:
    """Compile a schema in this process. Empty if that ends quickly, as `load_output` says it may."""
    start = time.process_time()
    try:
        load_output(json.loads(text))
    except InputError:
        pass
    except Exception as error:
        return f"The schema cannot be compiled: {error!s:.200}. Simplify it."
    return _TOO_SLOW if time.process_time() - start > CPU_SECONDS else ""


@lru_cache(maxsize=256)
def _in_another_process(text: str) -> str:
    command = [sys.executable, "-P", "-m", __name__]
    try:
        ran = subprocess.run(
            command, input=text.encode(), capture_output=True, timeout=_WALL_SECONDS, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        raise DemurError("The machine is too busy to compile the schema. Try again shortly.") from None
    if ran.returncode == 1:
        cause = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise DemurError(f"The schema could not be tried: {cause}")
    return _TOO_SLOW if ran.returncode else ran.stdout.decode()


def _main() -> None:
    load_output({"type": "object"})  # so that imports are not counted
    text = sys.stdin.buffer.read().decode()
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
    objection = objection_to(text)
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, 0)
    sys.stdout.buffer.write(objection.encode(errors="replace"))


if __name__ == "__main__":
    _main()
