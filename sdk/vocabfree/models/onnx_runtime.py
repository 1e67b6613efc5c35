"""ONNX Runtime, with its telemetry off."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from vocabfree.errors import ModelError

# ONNX Runtime reports usage to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    onnxruntime.disable_telemetry_events()  # for Windows, and for a host that loaded it first


def open_session(path: Path, threads: int, *, avoid_overflow: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would starve the decoders
    options.add_session_config_entry("session.x64quantprecision", str(int(avoid_overflow)))
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise ModelError(f"Cannot load {path}: {error}. Delete {path.parent} to have it built again.") from error


def products_overflow(probe: Path) -> bool:
    """x86 CPUs without VNNI saturate. ONNX Runtime's remedy halves the speed of all the others too, so ask first."""
    ones = np.ones((1, 64), np.float32)
    return not np.allclose(open_session(probe, 1, avoid_overflow=False).run(None, {"ones": ones})[0], 64, rtol=1e-3)
