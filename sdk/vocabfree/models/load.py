"""Choosing the runtime for a model and a device."""

import logging
import os
import platform
import shutil
import sys
import zlib
from pathlib import Path

from vocabfree.errors import MissingDependencyError, ModelError, encodable
from vocabfree.models.base import Encoder
from vocabfree.models.checkpoint import locate, require_torch
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.process import once_per_process

_NVIDIA, _AMD, _WSL = (Path("/dev", name) for name in ("nvidiactl", "kfd", "dxg"))


@once_per_process
def load_encoder(model: str, device: str) -> Encoder:
    on_cpu = device.partition(":")[0] == "cpu"
    if not on_cpu:
        require_torch(f"device={device!r}")
        from vocabfree.models.devices import usable_device

        usable_device(device)  # locating a model may download it
    checkpoint = locate(model)
    if on_cpu and checkpoint.is_default:
        from vocabfree.models.compiled import CompiledEncoder

        return CompiledEncoder(checkpoint)
    require_torch(f"The model {model}")
    from vocabfree.models.torch_encoder import TorchEncoder

    return TorchEncoder(checkpoint, device)


@once_per_process
def best_device() -> str:
    """Importing torch takes seconds, so it is asked only on a machine that shows signs of a GPU."""
    has_nvidia = bool(shutil.which("nvidia-smi")) or _NVIDIA.exists()
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    has_card = (has_nvidia or _AMD.exists() or _WSL.exists()) and not is_hidden
    if not (has_card or platform.system() == "Darwin"):
        return "cpu"
    try:
        require_torch("A GPU")
    except MissingDependencyError as error:
        _say_once(str(error))
        return "cpu"
    import torch

    from vocabfree.models.devices import usable_device

    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if device == "cpu" and has_nvidia:
        return _cpu_because(f"torch {torch.__version__} does not see it. Install a build of torch for its driver.")
    try:
        usable_device(device)
    except ModelError as error:
        return _cpu_because(f"torch fails on {device}: {error.__cause__}")
    return device


def _say_once(reason: str) -> None:
    """Once for each installation, and not at every command. Where the cache is read-only, once in each process."""

    def say(folder: Path) -> None:
        (folder / "notice.txt").write_bytes(encodable(reason).encode())
        _cpu_because(reason)

    try:
        cached_folder(f"notices/gpu-{zlib.crc32(os.fsencode(sys.prefix)):08x}", say)
    except ModelError:
        _cpu_because(reason)


def _cpu_because(reason: str) -> str:
    logging.getLogger("vocabfree").warning("This machine seems to have a GPU, but the CPU is used. %s", reason)
    return "cpu"
