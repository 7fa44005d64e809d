"""`demur serve`"""

import gc
import os
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from demur.cli.flags import AgentFlags, DecodingFlags, ModelFlags, with_flags
from demur.errors import DemurError


@with_flags
def serve(
    flags: AgentFlags,
    model: ModelFlags,
    decoding: DecodingFlags,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs DEMUR_API_KEY set.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(help="The port to listen on. 0 takes a free one.", min=0, max=65535)] = 8000,
    max_queue: Annotated[
        int, Option(help="Requests running or waiting, beyond which the reply is a 429.", min=1)
    ] = 64,
) -> None:
    """Serve OpenAI's chat completions and Responses APIs."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise DemurError("The server needs the serve extra. In Demur's folder, run: pip install '.[serve]'")

    from demur.server.listening import Server, api_key, reserve
    from demur.server.request_plans import warm_up
    from demur.server.request_queue import RequestQueue

    key = api_key(host)
    _limit_kernel_caches()
    with reserve(host, port) as listener, flags.open(model, decoding) as (runtime, planner):
        runtime.backend.start()
        warm_up(runtime.backend)
        queue = RequestQueue(runtime, planner, max_queue=max_queue, timeout=flags.timeout)
        server = Server(queue, key, verbose=model.verbose)
        _freeze_heap()
        server.listen(listener)
    if server.signals > 1:
        raise KeyboardInterrupt


def _limit_kernel_caches() -> None:
    """oneDNN and torch each keep a compiled kernel for up to 1,024 shapes, and each batch brings new ones."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")


def _freeze_heap() -> None:
    """Python makes a full collection only once the heap has grown by a quarter. Leave the model's libraries
    out of that count, or thousands of finished trajectories would pile up between collections."""
    gc.freeze()
    gc.collect()
