"""ONNX Runtime, with its telemetry off."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.errors import ModelError
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.child import in_child
from vocabfree.runtime.process import cpu_threads, once_per_process
from vocabfree.runtime.workers import submit, works_alone

_MOST_THREADS_A_CALL = 8  # one image has only a few hundred rows to share out


def open_session(path: Path, threads: int, *, avoid_overflow: bool) -> Any:
    # ONNX Runtime reports usage to its maker unless this is set before it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
        onnxruntime.disable_telemetry_events()  # for Windows, and for a host that loaded it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would starve the decoders
    options.add_session_config_entry("session.x64quantprecision", str(int(avoid_overflow)))
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise ModelError(f"Cannot load {path}: {error}. Delete {path.parent} to have it built again.") from error


class CpuModel:
    """A core for each call gives the most images a second, and all cores on a lone call the quickest answer."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._session()  # so that a damaged graph is found, and the time is spent, while loading

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, Any]) -> list[Any]:
        results: list[Any] = self._session().run(outputs, inputs)
        return results

    def _session(self) -> Any:
        return _model_session(self._path, min(cpu_threads(), _MOST_THREADS_A_CALL) if works_alone() else 1)


def on_every_core(encode: Callable[[Sequence[str]], Floats], texts: Sequence[str], batch: int) -> Floats:
    """A call for each batch: in workers of their own, unless there is only one."""
    batches = list(batched(texts, batch))
    if len(batches) == 1:
        return encode(texts)
    calls = [submit("text batches", encode, each) for each in batches]
    try:
        return np.concatenate([call.result() for call in calls])
    finally:
        for call in calls:
            call.cancel()


@once_per_process
def _model_session(path: Path, threads: int) -> Any:
    return open_session(path, threads, avoid_overflow=_products_overflow())


@once_per_process
def small_graph(name: str) -> Any:
    """One of small_graphs.py's, on one core."""
    folder = cached_folder("small-graphs-1", partial(in_child, _write_small_graphs))
    return open_session(folder / f"{name}.onnx", 1, avoid_overflow=False)


def _products_overflow() -> bool:
    """x86 CPUs without VNNI saturate. ONNX Runtime's remedy halves the speed of all the others too, so ask first."""
    return not np.allclose(small_graph("probe").run(None, {"ones": np.ones((1, 64), np.float32)})[0], 64, rtol=1e-3)


def _write_small_graphs(folder: Path) -> None:
    from vocabfree.models.small_graphs import write_small_graphs

    write_small_graphs(folder)
