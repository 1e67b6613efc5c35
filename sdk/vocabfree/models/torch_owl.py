"""OWL-ViT's boxes in torch, for a GPU."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import OwlViTConfig, OwlViTForObjectDetection

from vocabfree.arrays import Floats, Pixels
from vocabfree.models.devices import checked
from vocabfree.models.preprocessing import Preprocessing
from vocabfree.models.torch_model import TorchModel


def torch_owl(weights: Path, preprocessing: Preprocessing, device: str) -> Callable[[Pixels], list[Floats]]:
    """From a picture to the outputs of the box graph."""
    owl = TorchModel("OWL-ViT", _without_texts, load_file(weights), device)

    def propose(images: torch.Tensor) -> list[list[Floats]]:
        grid, head = owl.module.image_embedder(images)[0], owl.module.class_head
        tokens = grid.flatten(1, 2)
        boxes = (owl.module.box_head(tokens).float() + owl.module.box_bias).sigmoid()  # or they would be off by a pixel
        outputs = boxes, head.dense0(tokens), head.logit_shift(tokens), head.elu(head.logit_scale(tokens))
        return list(map(list, zip(*(checked(each, owl.name).cpu().numpy() for each in outputs), strict=True)))

    return owl.for_pictures(propose, preprocessing.mean, preprocessing.std)


def _without_texts() -> OwlViTForObjectDetection:
    model = OwlViTForObjectDetection(OwlViTConfig())
    del model.owlvit.text_model
    return model
