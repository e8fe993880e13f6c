"""Run attempts on an NVIDIA GPU, one to a thread."""

import threading
import warnings
from functools import cache
from typing import Any

import numpy as np
from numba import cuda

from meshes.kernels import cached_if_possible

from .expansion import node_features
from .grips import ATTEMPTS
from .jit import named_for_source
from .records import GRASP, SCRATCH, Array, Grip, Outcome

_BLOCK_THREADS = 32  # A shard's batch is a few thousand attempts: small blocks spread it over the whole GPU.
warnings.filterwarnings("ignore", ".*Grid size .* GPU under-utilization")  # The other shards' batches fill it.


@cache
def _runner(grip: Grip) -> Any:
    attempt = ATTEMPTS[grip]

    def run(
        world: Array,
        region: Array,
        nodes: Array,
        features: Array,
        key: int,
        first: int,
        outcomes: Array,
        found: Array,
        count: Array,
    ) -> None:
        index: int = cuda.grid(1)  # type: ignore[call-arg]
        if index < len(outcomes):
            scratch, grasp = cuda.local.array(1, SCRATCH), cuda.local.array(1, GRASP)
            outcomes[index] = attempt(world[0], region[0], scratch[0], nodes, features, key, first + index, grasp[0])
            if outcomes[index] == Outcome.ACCEPTED.value:
                found[cuda.atomic.add(count, 0, 1)] = grasp[0]

    run.__qualname__ = attempt.__name__
    return cached_if_possible(cuda.jit, named_for_source(run), fastmath=True)


class _Lane(threading.local):
    """A thread's own stream, so that shards share the GPU, and its buffers: freeing one would stall every stream."""

    def __init__(self) -> None:
        self.stream, self._buffers = cuda.stream(), dict[str, Any]()

    def buffer(self, name: str, size: int, dtype: np.dtype) -> Any:
        if name not in self._buffers or self._buffers[name].size < size:
            self._buffers[name] = cuda.device_array(2 * size, dtype, stream=self.stream)
        return self._buffers[name][:size]

    def upload(self, name: str, array: Array) -> Any:
        if not array.size:
            return cuda.to_device(array, stream=self.stream)
        copy = self.buffer(name, array.size, array.dtype)
        copy.copy_to_device(array.ravel(), stream=self.stream)
        return copy.reshape(array.shape)

    def download(self, array: Any) -> Array:
        copy = array.copy_to_host(stream=self.stream)
        self.stream.synchronize()
        return copy


_lanes = cache(_Lane)


class CudaSearch:
    """Like `CpuSearch`."""

    batch = 65_536

    def __init__(self, world: Array) -> None:
        self._coordinates = world[0].coordinates
        self._world, self._run, self._lane = cuda.to_device(world), _runner(Grip(world[0].grip)), _lanes()

    def run(
        self, region: Array, nodes: Array, key: int, first: int, attempts: int, enough: int | None = None
    ) -> tuple[Array, Array]:
        """All attempts run side by side, so `enough` spares none."""
        lane, features = self._lane, node_features(nodes, self._coordinates)
        inputs = lane.upload("region", region), lane.upload("nodes", nodes), lane.upload("features", features)
        outcomes, found = lane.buffer("outcomes", attempts, np.dtype(np.uint8)), lane.buffer("found", attempts, GRASP)
        launch = self._run[-(-attempts // _BLOCK_THREADS), _BLOCK_THREADS, lane.stream]
        launch(self._world, *inputs, key, first, outcomes, found, lane.upload("count", np.zeros(1, np.int32)))
        outcomes = lane.download(outcomes)
        grasps = lane.download(found[: np.count_nonzero(outcomes == Outcome.ACCEPTED)])
        return grasps[np.argsort(grasps["attempt"])], outcomes
