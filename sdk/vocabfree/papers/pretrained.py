"""Models that run through transformers, which only the paper's segmentation methods need."""

from collections.abc import Callable
from typing import Any

from vocabfree.errors import ModelError, missing_extra
from vocabfree.runtime.hub import configure_hub


def load_pretrained[T](model: str, load: Callable[[Any], T]) -> T:
    """`load` is handed the transformers module."""
    try:
        import transformers
    except ImportError as error:
        raise missing_extra(f"{model} needs transformers", "paper") from error
    configure_hub()
    try:
        return load(transformers)
    except Exception as error:  # the hub's, its HTTP library's, torch's and the system's
        raise ModelError(f"Cannot load {model}: {error}. Check the name, the device and the network.") from error
