"""Choosing the runtime for a model and a device."""

import logging
import platform
import shutil
from pathlib import Path

from vocabfree.errors import ModelError
from vocabfree.models.base import Encoder
from vocabfree.models.checkpoint import locate
from vocabfree.runtime.process import once_per_process


@once_per_process
def load_encoder(model: str, device: str) -> Encoder:
    on_cpu = device.partition(":")[0] == "cpu"
    if not on_cpu:
        from vocabfree.models.devices import usable_device

        usable_device(device)  # locating a model may download it
    checkpoint = locate(model)
    if on_cpu and checkpoint.is_default:
        from vocabfree.models.compiled import CompiledEncoder

        return CompiledEncoder(checkpoint)
    from vocabfree.models.torch_encoder import TorchEncoder

    return TorchEncoder(checkpoint, device)


@once_per_process
def best_device() -> str:
    """Importing torch takes seconds, so it is asked only on a machine that shows signs of a GPU."""
    drivers = (Path("/dev") / name for name in ("nvidiactl", "kfd", "dxg"))
    if not (platform.system() == "Darwin" or shutil.which("nvidia-smi") or any(map(Path.exists, drivers))):
        return "cpu"
    import torch

    from vocabfree.models.devices import usable_device

    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        usable_device(device)
    except ModelError as error:
        logging.getLogger("vocabfree").warning("Using the CPU, since torch fails on %s: %s", device, error.__cause__)
        return "cpu"
    return device
