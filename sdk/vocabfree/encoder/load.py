"""Choosing the runtime for a model and a device."""

import platform
import shutil
from pathlib import Path

from vocabfree.encoder.base import Encoder
from vocabfree.encoder.checkpoint import locate
from vocabfree.runtime.process import once_per_process


@once_per_process
def load_encoder(model: str, device: str) -> Encoder:
    checkpoint = locate(model)
    if device.partition(":")[0] == "cpu" and checkpoint.is_default:
        from vocabfree.encoder.compiled import CompiledEncoder

        return CompiledEncoder(checkpoint)
    from vocabfree.encoder.torch_encoder import TorchEncoder

    return TorchEncoder(checkpoint, device)


def best_device() -> str:
    """Importing torch takes seconds, so it is asked only on a machine that shows signs of a GPU."""
    drivers = (Path("/dev") / name for name in ("nvidiactl", "kfd", "dxg"))
    if not (platform.system() == "Darwin" or shutil.which("nvidia-smi") or any(map(Path.exists, drivers))):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
