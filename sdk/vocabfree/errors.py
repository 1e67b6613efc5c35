"""Every error names its input and, where there is one, the remedy.

VocabfreeError
├── SettingsError            an argument has a value that cannot work (also a ValueError)
├── MissingDependencyError   an optional package or model is not installed
├── ModelError               a model cannot be found, fetched or run
├── ImageError               one image cannot be read
│   ├── ImageNotFoundError
│   └── ImageTooLargeError
├── CaptionError             a caption, or a file of captions or labels, cannot be read
└── StoreError
    ├── IncompatibleStoreError   another encoder's, a later release's, or not a store at all
    └── ReadOnlyStoreError
"""

from importlib.util import find_spec

from vocabfree.installation import install_command


class VocabfreeError(Exception):
    """The base of every error that vocabfree raises."""


class SettingsError(VocabfreeError, ValueError):
    """An argument has a value that cannot work."""


class MissingDependencyError(VocabfreeError):
    """An optional package or model is not installed."""


class ModelError(VocabfreeError):
    """A model cannot be found, fetched or run."""


class ImageError(VocabfreeError):
    """One image cannot be read."""


class ImageNotFoundError(ImageError):
    """There is no file at the path."""


class ImageTooLargeError(ImageError):
    """The image has more pixels than Pillow's limit."""


class CaptionError(VocabfreeError):
    """A caption, or a file of captions or labels, cannot be read."""


class StoreError(VocabfreeError):
    """A store cannot be opened, read or written."""


class IncompatibleStoreError(StoreError):
    """The store belongs to another encoder or a later release, or vocabfree did not make it."""


class ReadOnlyStoreError(StoreError):
    """The store cannot be written to."""


def missing_extra(need: str, extra: str) -> MissingDependencyError:
    return MissingDependencyError(f"{need}. Add the extra [{extra}] with: {install_command(extra)}")


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raises unless the extra's module is installed. It is not imported, which may take seconds."""
    if find_spec(module) is None:
        raise missing_extra(f"{purpose} needs {module}", extra)


def encodable(text: str) -> str:
    """A file name that is not UTF-8 has lone surrogates in it, which no message, file or table can hold."""
    return text.encode(errors="backslashreplace").decode()
