"""Small open_clip models with random weights, and a bank cut down to suit them."""

import json
import sys

import vocabfree.papers.rcnn  # noqa: F401  # loaded on demand, and so out of reach of `use_small_bank`
from vocabfree.taxonomy.concepts import DATA, Taxonomy, load_taxonomy

_TEXT = {"width": 32, "heads": 2, "layers": 1}
CONFIGS = {
    "clip": {
        "model_cfg": {
            "embed_dim": 24,
            "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 2},
            "text_cfg": _TEXT,
        }
    },
    "resnet": {
        "model_cfg": {
            "embed_dim": 24,
            "vision_cfg": {"image_size": 64, "layers": [1, 1, 1, 1], "width": 8, "head_width": 16},
            "text_cfg": _TEXT,
        },
        "preprocess_cfg": {"resize_mode": "longest", "interpolation": "bilinear"},
    },
    "siglip": {
        "model_cfg": {
            "embed_dim": 64,
            "init_logit_bias": -10,
            "custom_text": True,
            "vision_cfg": {"image_size": 160, "timm_model_name": "test_vit", "timm_pool": "map", "timm_proj": "none"},
            "text_cfg": _TEXT
            | {
                "context_length": 16,
                "vocab_size": 32,
                "hf_tokenizer_name": "tiny",
                "tokenizer_kwargs": {"clean": "canonicalize"},
                "no_causal_mask": True,
                "pool_type": "last",
            },
        },
        "preprocess_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3, "resize_mode": "squash"},
    },
}


def write_model(kind, folder):
    import open_clip
    import torch
    from safetensors.torch import save_model

    (folder / "open_clip_config.json").write_text(json.dumps(CONFIGS[kind]))
    torch.manual_seed(0)
    model = open_clip.create_model(f"local-dir:{folder}", load_weights=False, pretrained_text=False)
    save_model(model, folder / "open_clip_model.safetensors")
    if kind == "siglip":
        _write_letter_tokenizer(folder)
    return folder


def _write_letter_tokenizer(folder):
    from tokenizers import Tokenizer
    from tokenizers.models import BPE

    tokens = ["<pad>", "<unk>", *" abcdefghijklmnopqrstuvwxyz"]
    model = BPE({token: number for number, token in enumerate(tokens)}, [], unk_token="<unk>")
    Tokenizer(model).save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "<pad>"}))


def use_small_bank(monkeypatch, folder):
    """Puts a small taxonomy in the place of the whole, which takes minutes to embed."""
    small = Taxonomy(_write_small_bank(folder / "taxonomy.json"))
    for name, module in list(sys.modules.items()):
        if name.startswith("vocabfree.") and hasattr(module, "load_taxonomy"):
            monkeypatch.setattr(module, "load_taxonomy", lambda: small)
    return small


def _write_small_bank(path):
    """A dog and the first concept of each of the bank's shards, with their broader ones."""
    table, concepts = json.loads((DATA / "taxonomy.json").read_bytes()), load_taxonomy()
    leaves = [concepts.find("dog")[0], *(rows[0][0] for rows in concepts.shards.values())]
    kept = sorted({each for leaf in leaves for each in concepts.chain(leaf)})
    number = {concept: position for position, concept in enumerate(kept)}
    small = {
        name: [table[name][each] for each in kept] for name in ("names", "synonyms", "parents", "rarities", "kinds")
    }
    small["parents"] = [number.get(parent, -1) for parent in small["parents"]]
    small |= {"shards": {}, "regions": [], "proper_names": [], "scientific_names": [], "branches": {}}
    for shard, rows in concepts.shards.items():
        for concept, template in (row for row in rows if row[0] in number):
            small["shards"].setdefault(shard, {}).setdefault(template, []).append(number[concept])
    path.write_text(json.dumps(small))
    return path
