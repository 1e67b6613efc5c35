"""The default models' architectures with random weights, laid out as the hub's cache holds them."""

import json
from pathlib import Path

from vocabfree.models.checkpoint import CONFIG_FILE, DEFAULT, DEFAULT_REVISION, WEIGHTS_FILE
from vocabfree.models.dino import DINO
from vocabfree.models.owl import OWL
from vocabfree.models.sam import SAM

_TOKENS = ["<pad>", "<eos>", "a", "n", "an", *(f"<0x{byte:02X}>" for byte in range(256))]


def write_models(cache: Path) -> None:
    import torch
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import Dinov2Config, Dinov2Model, OwlViTConfig, OwlViTForObjectDetection, Sam2Config, Sam2Model

    def snapshot(repository: str, revision: str) -> Path:
        folder = cache / f"models--{repository.replace('/', '--')}" / "snapshots" / revision
        folder.mkdir(parents=True)
        return folder

    torch.manual_seed(0)
    _write_siglip(snapshot(DEFAULT.name, DEFAULT_REVISION))
    small = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
    Dinov2Model(small).save_pretrained(snapshot(DINO.repository, DINO.revision))
    Sam2Model(Sam2Config()).save_pretrained(snapshot(SAM.repository, SAM.revision))
    OwlViTForObjectDetection(OwlViTConfig()).save_pretrained(owl := snapshot(OWL.repository, OWL.revision))
    letters = [letter + end for end in ("", "</w>") for letter in sorted(ByteLevel.alphabet())]
    tokens = enumerate([*letters, "an</w>", "<|startoftext|>", "<|endoftext|>"])
    (owl / "vocab.json").write_text(json.dumps({token: at for at, token in tokens}))
    (owl / "merges.txt").write_text("#version: 0.2\na n</w>\n")


def _write_siglip(folder: Path) -> None:
    """Its vocabulary is little more than the bytes, which saves 790 MB and changes no computation."""
    import open_clip
    from safetensors.torch import save_model
    from tokenizers import Tokenizer, models, normalizers, processors

    config = open_clip.get_model_config("ViT-B-16-SigLIP2")
    config["text_cfg"]["vocab_size"] = len(_TOKENS)
    preprocessing = {name: getattr(DEFAULT.preprocessing, name) for name in ("mean", "std", "resize_mode")}
    (folder / CONFIG_FILE).write_text(json.dumps({"model_cfg": config, "preprocess_cfg": preprocessing}))
    model = open_clip.create_model(f"local-dir:{folder}", load_weights=False, pretrained_text=False)
    save_model(model, folder / WEIGHTS_FILE)

    tokenizer = Tokenizer(models.BPE({token: at for at, token in enumerate(_TOKENS)}, [("a", "n")], byte_fallback=True))
    tokenizer.add_special_tokens(_TOKENS[:2])
    tokenizer.normalizer = normalizers.Replace(" ", "\N{LOWER ONE EIGHTH BLOCK}")
    tokenizer.post_processor = processors.TemplateProcessing("$A <eos>", special_tokens=[("<eos>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "<pad>"}))
