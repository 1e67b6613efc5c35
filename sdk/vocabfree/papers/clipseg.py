"""CLIPSeg as an open-vocabulary segmenter."""

import threading
from collections.abc import Sequence

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats
from vocabfree.models.load import best_device
from vocabfree.papers.pretrained import load_pretrained
from vocabfree.runtime.process import once_per_process

_NAMES_A_BATCH = 8


class ClipSeg:
    def __init__(self, model: str, device: str) -> None:
        self._processor, self._model = load_pretrained(
            model,
            lambda library: (
                library.CLIPSegProcessor.from_pretrained(model),
                library.CLIPSegForImageSegmentation.from_pretrained(model).to(device),
            ),
        )
        self._alone = threading.Lock()  # a tokenizer cannot be shared

    def logits(self, picture: Image.Image, names: Sequence[str]) -> Floats:
        import torch

        planes, longest = [], self._model.config.text_config.max_position_embeddings
        with self._alone, torch.inference_mode():
            for start in range(0, len(names), _NAMES_A_BATCH):
                batch = list(names[start : start + _NAMES_A_BATCH])
                texts = self._processor.tokenizer(
                    batch, padding=True, truncation=True, max_length=longest, return_tensors="pt"
                )
                images = self._processor.image_processor([picture] * len(batch), return_tensors="pt")
                found = self._model(**texts.to(self._model.device), **images.to(self._model.device)).logits
                planes.append(found.reshape(len(batch), *found.shape[-2:]).float().cpu().numpy())
        return np.concatenate(planes)


@once_per_process
def load_clipseg(model: str, device: str | None) -> ClipSeg:
    return ClipSeg(model, device or best_device())
