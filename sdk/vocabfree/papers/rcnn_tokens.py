"""RCNn's own reconstruction: name tokens learned through the frozen text tower."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from vocabfree.arrays import Floats
from vocabfree.models.checkpoint import Checkpoint
from vocabfree.models.torch_encoder import TorchEncoder
from vocabfree.progress import progress
from vocabfree.runtime.process import once_per_process

_PROMPT = "a photo of a {}."
_TOKENS = 4
_EPOCHS, _RATE, _BATCH = 20, 0.3, 16


def learn_names(
    checkpoint: Checkpoint, labels: Sequence[str], means: Floats, push: Callable[[Floats], Floats]
) -> Floats:
    """The vector of "a photo of a [tokens]." for each label, under the distance and pair losses.

    The distance to all of a label's descriptions is, up to a constant, the distance to their mean. The paper starts
    from random tokens and takes 600 steps; this starts from the name's own and takes 20, each over all the labels.
    `push` gives the pair loss's gradient for the classes' vectors.
    """
    tokenizer, model, lock = _text_tower(checkpoint)
    embedding: Any = next(module for name, module in model.named_modules() if name.endswith("token_embedding"))

    def ids_of(names: list[str]) -> torch.Tensor:
        return torch.as_tensor(tokenizer([_PROMPT.format(name) for name in names]))

    prompt, other = ids_of([" ".join("x" * _TOKENS), " ".join("y" * _TOKENS)])
    slots = torch.nonzero(prompt != other)[:, 0]
    # A short name is said again until it fills the slots.
    names = embedding(ids_of([" ".join([label] * _TOKENS) for label in labels])[:, slots]).requires_grad_()
    optimiser = torch.optim.Adam([names], lr=_RATE * float(embedding.weight.std()))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _EPOCHS)

    def encode(batch: slice) -> torch.Tensor:
        own = names[batch]
        with lock, embedding.register_forward_hook(lambda _module, _ids, tokens: tokens.index_copy(1, slots, own)):
            return torch.nn.functional.normalize(model.encode_text(prompt.expand(len(own), -1)))

    batches = [slice(start, start + _BATCH) for start in range(0, len(labels), _BATCH)]
    learned = means.copy()
    with progress("Learning name tokens", _EPOCHS) as advance:
        for _ in range(_EPOCHS):
            for batch in batches:
                # Both losses' gradients at once, with the other classes as they were last seen.
                pull = torch.as_tensor(means[batch] - push(learned))
                vectors = encode(batch)
                (-vectors * pull).sum().backward()  # type: ignore[no-untyped-call]
                learned[batch] = vectors.detach().numpy()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            advance(1)
    with torch.no_grad():
        return np.concatenate([encode(batch).numpy() for batch in batches])


@once_per_process
def _text_tower(checkpoint: Checkpoint) -> tuple[Any, Any, threading.Lock]:
    """A copy in single precision, apart from the one that encodes texts. The lock guards its hook."""
    tokenizer, model = TorchEncoder(checkpoint, "cpu").text_tower()
    return tokenizer, model.requires_grad_(False), threading.Lock()
