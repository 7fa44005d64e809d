"""Solving on several GPUs or machines with Ray: a model per worker, and only the driver writes."""

from __future__ import annotations

import atexit
import logging
import math
import os
import shutil
import site
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from demur.backends import ModelOptions
from demur.core.backend import ModelInfo
from demur.errors import DemurError, InputError
from demur.experiments.runner import Source
from demur.experiments.solver import Solved, Solver, Unit
from demur.experiments.sweep import Arm

_RESTARTS = 3
_LARGEST_BATCH = 16  # problems sent to a worker at a time
_HOME = "USERPROFILE" if os.name == "nt" else "HOME"  # what `~` is read from
_PARALLEL_SIZES = ("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size")


class _Worker:
    """Runs in a worker. The user's policy files come with the arms, since the disk may be another's."""

    def __init__(self, arms: Sequence[Arm], source: Source, home: str | None) -> None:
        if home:  # Ray was started under another, and the models are cached in the user's own
            os.environ[_HOME] = home
        self.arms = arms
        self.source = source
        self.files = tempfile.TemporaryDirectory(prefix="demur-")
        self.solver: Solver | None = None

    def load(self) -> Solver:
        if self.solver is None:
            self.solver = Solver([self._unpacked(arm, i) for i, arm in enumerate(self.arms)], self.source)
        return self.solver

    def info(self) -> ModelInfo:
        return self.load().info

    def solve(self, units: list[Unit]) -> list[Solved]:
        return list(self.load().solve(units))

    def _unpacked(self, arm: Arm, index: int) -> Arm:
        if arm.policy_path is None:
            return arm
        path = Path(self.files.name, str(index), arm.policy_path.name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(arm.policy_source)
        return replace(arm, policy_path=path)


class Cluster:
    """A worker that dies is started again and given the same problems; seeds make that harmless."""

    def __init__(
        self,
        arms: Sequence[Arm],
        source: Source,
        *,
        workers: int | None,
        address: str | None,
        gpus: bool = True,
    ) -> None:
        self.ray = _connect(address)
        self.actors: list[Any] = []
        try:
            self._start(arms, source, workers, gpus, home=None if address else str(Path.home()))
            self.info = self._common_info()
        except BaseException:
            self.close()
            raise

    def solve(self, units: Iterable[Unit]) -> Generator[Solved, None, None]:
        units = iter(units)
        idle = list(self.actors)
        busy: dict[Any, Any] = {}
        size = 2  # small at first, so that a short run uses every worker
        while True:
            while idle and (batch := list(islice(units, size))):
                actor = idle.pop()
                busy[actor.solve.remote(batch)] = actor
            if not busy:
                return
            (call,), _ = self.ray.wait(list(busy))
            idle.append(busy.pop(call))
            size = min(2 * size, _LARGEST_BATCH)
            yield from self._get(call)

    def close(self) -> None:
        for actor in self.actors:
            self.ray.kill(actor)
        self.ray.shutdown()

    def _start(
        self, arms: Sequence[Arm], source: Source, workers: int | None, use_gpus: bool, home: str | None
    ) -> None:
        ray = self.ray
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if use_gpus else 0
        live = [node for node in ray.nodes() if node["Alive"]]
        alive = {node["NodeID"]: node["Resources"].get("CPU") for node in live}
        nodes = {name: cpus for name, cpus in alive.items() if cpus}
        each = gpus_per_worker(source) if gpus else 0
        workers = workers or (max(1, gpus // each) if gpus else len(nodes))
        if workers * each > gpus:
            raise InputError(f"There are {gpus} GPUs for {workers} workers, of {each} each. Lower --workers.")
        if gpus and workers > sum(int(node["Resources"].get("GPU", 0)) // each for node in live):
            raise InputError(f"A worker's {each} GPUs must be on one machine. Lower --workers.")
        # Threads are set apart from Ray's own count, which would leave a worker waiting for ever for a
        # share of CPUs that no single node has.
        threads = max(1, int(min(resources.get("CPU", 1) / workers, *nodes.values())))
        remote = ray.remote(
            num_cpus=0,
            num_gpus=each,
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
        )(_Worker)
        # Ray's own spreading is a hint, and can put two models on one node while another has none.
        on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        places = ["SPREAD"] if gpus else [on_node(name, soft=True) for name in nodes]
        for place in islice(cycle(places), workers):
            self.actors.append(remote.options(scheduling_strategy=place).remote(arms, source, home))

    def _common_info(self) -> ModelInfo:
        calls = [actor.info.remote() for actor in self.actors]  # all load at once
        infos = [self._get(call) for call in calls]
        if len({(info.revision, info.dtype) for info in infos}) > 1:
            raise InputError("The workers differ in revision or precision. Set --revision and --dtype.")
        return infos[0]

    def _get(self, call: Any) -> Any:
        try:
            return self.ray.get(call)
        except self.ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, DemurError):
                raise cause from None
            last = str(error).strip().splitlines()[-1]
            raise DemurError(f"A worker failed: {last} Run the same command again to go on.") from error


def gpus_per_worker(source: Source) -> int:
    """vLLM spreads one model over as many as its options say."""
    bound = getattr(source, "args", ())
    options = next((each.backend_options for each in bound if isinstance(each, ModelOptions)), {})
    sizes = {name: options.get(name, 1) for name in _PARALLEL_SIZES}
    for name, size in sizes.items():
        if not isinstance(size, int) or size < 1:
            raise InputError(f"The backend option {name} must be a whole number above 0.")
    return math.prod(sizes.values())


@contextmanager
def without_cloud_probes() -> Iterator[None]:
    """Start Ray under a home folder that holds a cluster file.

    Finding none, a new head node asks the clouds' metadata services where it is, even with usage reports off.
    """
    home = Path(tempfile.mkdtemp(prefix="demur-ray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)  # Ray reads it some time after it starts
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    real = str(Path.home())
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    os.environ[_HOME] = str(home)
    try:
        yield
    finally:
        os.environ[_HOME] = real


def _connect(address: str | None) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:  # on any system, this means loopback only
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray
    except ImportError:
        raise InputError(
            "--workers and --ray need Ray. In Demur's folder, run: pip install '.[ray]'"
        ) from None
    local: dict[str, Any] = {} if address else {"include_dashboard": False, "object_store_memory": 2**28}
    try:
        with nullcontext() if address else without_cloud_probes():
            ray.init(address or "local", log_to_driver=False, logging_level=logging.ERROR, **local)
    except (ConnectionError, ValueError) as error:
        raise DemurError(f"Cannot reach Ray at {address}: {error} Check the address.") from None
    return ray
