"""Whether torch can compute on a device, which is checked before gigabytes are fetched."""

import torch

from vocabfree.errors import ModelError


def usable_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        # A GPU that this build of torch has no kernels for counts as available, and even takes tensors.
        torch.zeros(1).to(device).add(1).item()
    except Exception as error:  # torch reports a missing GPU with AssertionError, among others
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"device={name!r} cannot be used: {reason}. Give cpu, cuda, cuda:1 or mps.") from error
    return device
