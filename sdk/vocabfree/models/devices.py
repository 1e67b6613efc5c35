"""A torch device: whether it can compute, and how arrays go to it and come back."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vocabfree.arrays import Dense
from vocabfree.errors import ModelError


def usable_device(name: str) -> torch.device:
    """Asked before gigabytes are fetched."""
    try:
        device = torch.device(name)
        # A GPU that this build of torch has no kernels for counts as available, and even takes tensors.
        torch.zeros(1).to(device).add(1).item()
    except Exception as error:  # torch reports a missing GPU with AssertionError, among others
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"device={name!r} cannot be used: {reason}. Give cpu, cuda, cuda:1 or mps.") from error
    return device


def precision_of(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "cpu" else torch.float16


def keeps_patches(device: torch.device) -> bool:
    """Patch vectors are scored in several threads at once, which only CUDA is safe for."""
    return device.type == "cuda"


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    dtype = np.float32 if array.dtype.kind == "f" else None
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


def checked(outputs: torch.Tensor, model: str) -> torch.Tensor:
    """In single precision."""
    if not outputs.isfinite().all():
        raise ModelError(
            f"{model} gives NaN or infinity in {outputs.dtype}. If it overflows in half precision, pass device='cpu'."
        )
    return outputs.float()


def checked_unit(vectors: torch.Tensor, model: str, *, stays: bool = False) -> Dense:
    """An array, unless it `stays` on the device: a batch of patch vectors has 40 million numbers."""
    scaled = torch.nn.functional.normalize(checked(vectors, model), dim=-1)
    return scaled if stays else scaled.cpu().numpy()
