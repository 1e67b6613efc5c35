"""From `model=` to an open_clip model's files and identity, with no network once they are cached."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vocabfree.arrays import VectorSpace
from vocabfree.errors import ModelError, require_extra
from vocabfree.models.preprocessing import Preprocessing
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.hub import HEADERS, cannot_fetch, configure_hub
from vocabfree.settings import DEFAULT_MODEL

DEFAULT_REVISION = "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa"
_DEFAULT_WEIGHTS_SHA256 = "d0a51069d2fa6c95b371b3bffd2a2c765c1815004798ee99f075290dbca73041"
_DEFAULT_IN_OPEN_CLIP = ("ViT-B-16-SigLIP2", "ViT-B-16-SigLIP2:webli")

CONFIG_FILE, WEIGHTS_FILE = "open_clip_config.json", "open_clip_model.safetensors"
_WEIGHTS_FILES = (WEIGHTS_FILE, "open_clip_pytorch_model.safetensors", "open_clip_pytorch_model.bin")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    weights_sha256: str
    dimensions: int
    preprocessing: Preprocessing
    folder: Callable[[], Path]  # downloads, if it has to

    @property
    def identity(self) -> str:
        """The same for the same weights and preprocessing, whatever the name, precision or runtime."""
        p = self.preprocessing
        described = json.dumps([self.weights_sha256, p.size, p.mean, p.std, p.interpolation, p.resize_mode])
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    @property
    def is_default(self) -> bool:
        """Whether it is the model that the int8 graphs are written for, under whatever name."""
        return self.identity == DEFAULT.identity

    @property
    def space(self) -> VectorSpace:
        return VectorSpace(self.identity, self.dimensions, self.name)


def locate(model: str) -> Checkpoint:
    """`model` is a folder, a Hugging Face repository, or open_clip's `architecture:tag`."""
    location = re.sub("^(hf-hub|local-dir):", "", model)
    folder = os.path.expanduser(location)  # noqa: PTH111 - Path raises for an unknown user, or a name that is too long
    if Path(folder).is_dir():
        return _describe(model, Path(folder).absolute())
    if model.startswith("local-dir:") or location.startswith((".", "~")) or Path(location).is_absolute():
        raise ModelError(f"There is no folder {location!r}. A model's folder holds {CONFIG_FILE} and its weights.")
    repository = location if "/" in location else _repository_of(location)
    if repository == DEFAULT_MODEL:
        return DEFAULT
    require_torch(f"The model {model}")  # before gigabytes are fetched
    return _describe(repository, _download(repository))


def require_torch(purpose: str) -> None:
    for module in ("torch", "open_clip"):
        require_extra("torch", module, purpose)


def weights_file(folder: Path) -> Path:
    for path in (folder / name for name in _WEIGHTS_FILES):
        if path.is_file():
            return path
    raise ModelError(f"{folder} has no weights: expected {' or '.join(_WEIGHTS_FILES)}.")


def read_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((folder / CONFIG_FILE).read_bytes())
    return config


def logit_scale_and_bias(checkpoint: Checkpoint) -> tuple[float, float | None]:
    """As trained: the logarithm of the scale, and the bias, which only models with a sigmoid loss have."""
    import open_clip.factory

    weights = open_clip.factory.load_state_dict(str(weights_file(checkpoint.folder())))
    return weights["logit_scale"].item(), weights["logit_bias"].item() if "logit_bias" in weights else None


def _describe(name: str, folder: Path) -> Checkpoint:
    try:
        config = read_config(folder)
        dimensions, size = config["model_cfg"]["embed_dim"], config["model_cfg"]["vision_cfg"].get("image_size", 224)
        size = (size, size) if isinstance(size, int) else size
        preprocessing = Preprocessing(**{**config.get("preprocess_cfg", {}), "size": size})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{name} is not an open_clip model: cannot read its {CONFIG_FILE} ({error}).") from error
    try:
        return Checkpoint(name, _sha256(weights_file(folder)), dimensions, preprocessing, lambda: folder)
    except OSError as error:
        raise ModelError(f"Cannot read the weights of {name}: {error}.") from error


def _sha256(path: Path) -> str:
    """Remembered by path, size and time, since hashing gigabytes at every start is slow."""

    def digest() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def build(folder: Path) -> None:
        (folder / "sha256").write_text(digest())

    status = path.stat()
    key = hashlib.sha256(repr((path.resolve(), status.st_size, status.st_mtime_ns)).encode()).hexdigest()[:16]
    try:
        return (cached_folder(f"hashes/{key}", build) / "sha256").read_text()
    except ModelError:  # the cache is read-only, and copying it into a container changed the file's path or time
        return digest()


def _repository_of(name: str) -> str:
    if name in _DEFAULT_IN_OPEN_CLIP:
        return DEFAULT_MODEL
    require_torch(f"The model {name}")
    import open_clip

    architecture, _, tag = name.partition(":")
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    pretrained = open_clip.get_pretrained_cfg(architecture, tags[0] if len(tags) == 1 and not tag else tag)
    if not pretrained.get("hf_hub"):
        choices = ", ".join(f"{architecture}:{tag}" for tag in tags) or "a Hugging Face repository or a folder"
        raise ModelError(f"No model is called {name!r}. Give {choices}.")
    return "/".join(pretrained["hf_hub"].split("/")[:2])


def fetch_file(repository: str, name: str, revision: str | None = None) -> Path | None:
    """A file of a Hugging Face repository, or None if it has none. A whole one in the cache needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        cached = try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str) and is_complete(Path(cached)):
            return Path(cached)
        if cached is not None and not isinstance(cached, str):  # the cache remembers that there is no such file
            return None
        configure_hub()
        return Path(hf_hub_download(repository, name, revision=revision, headers=HEADERS, force_download=bool(cached)))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the client raises its own, its HTTP library's and the system's
        raise cannot_fetch(repository, error) from error


def _download(repository: str, revision: str | None = None) -> Path:
    fetch = partial(fetch_file, repository, revision=revision)
    config = fetch(CONFIG_FILE)
    if not (config and any(map(fetch, _WEIGHTS_FILES))):
        raise ModelError(f"{repository} is not an open_clip model: it needs {CONFIG_FILE} and {WEIGHTS_FILE}.")
    if b'"hf_tokenizer_name"' in config.read_bytes():
        for name in ("tokenizer.json", "tokenizer_config.json"):
            fetch(name)
    return config.parent


def is_complete(path: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        if path.suffix == ".safetensors":
            safe_open(path, "numpy")
        elif path.suffix == ".json" and path.stat().st_size > 2**20:  # a tokenizer takes a second to parse
            return path.read_bytes().rstrip().endswith(b"}")
        elif path.suffix == ".json":
            json.loads(path.read_bytes())
    except (SafetensorError, ValueError):
        return False
    return True


# Spelled out, so that a process with the compiled graph in its cache needs none of the model's files.
DEFAULT = Checkpoint(
    DEFAULT_MODEL,
    _DEFAULT_WEIGHTS_SHA256,
    768,
    Preprocessing(size=(224, 224), mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5), resize_mode="squash"),
    partial(_download, DEFAULT_MODEL, DEFAULT_REVISION),
)
