"""SAM 2.1 in torch, for a GPU."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import Sam2Config, Sam2Model

from vocabfree.arrays import Floats, Pixels
from vocabfree.models.devices import checked
from vocabfree.models.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from vocabfree.models.torch_model import TorchModel


class TorchSam:
    def __init__(self, weights: Path, side: int, device: str) -> None:
        config = Sam2Config(
            vision_config={"backbone_feature_sizes": [[side // stride] * 2 for stride in (4, 8, 16)]},
            prompt_encoder_config={"image_size": side},
            mask_decoder_config={"dynamic_multimask_via_stability": False},
        )
        self._sam, self._side = TorchModel("SAM", lambda: Sam2Model(config), load_file(weights), device), side
        self._embed = self._sam.for_pictures(self._features, IMAGENET_MEAN, IMAGENET_STD)

    def logits(self, pixels: Pixels, boxes: Floats) -> list[Floats]:
        """(side / 4, side / 4) for each of (n, 4) boxes, which are fractions of the picture."""
        features = self._embed(pixels)

        def decode(corners: torch.Tensor) -> list[Floats]:
            outputs = self._sam.module(image_embeddings=features, input_boxes=corners[None], multimask_output=False)
            return list(checked(outputs.pred_masks[0, :, 0], self._sam.name).cpu().numpy())

        return self._sam.map(decode, boxes * self._side - 0.5)  # the model counts from the first pixel's centre

    def _features(self, images: torch.Tensor) -> list[list[torch.Tensor]]:
        levels = self._sam.module.get_image_embeddings(images)
        return [[level[image, None] for level in levels] for image in range(len(images))]
