"""Classifying, tagging, segmenting and adding captions on a Ray cluster. docs/ray.md is the manual."""

from importlib.util import find_spec

from vocabfree.errors import MissingDependencyError

if find_spec("ray") is None or find_spec("pandas") is None:
    raise MissingDependencyError('The Ray adapter needs Ray Data. Install it with: pip install "vocabfree[ray]"')

from vocabfree_adapters.ray.captions import add_captions
from vocabfree_adapters.ray.cluster import connect
from vocabfree_adapters.ray.images import classify, segment, tag
from vocabfree_adapters.ray.workers import Workers

__all__ = ["Workers", "add_captions", "classify", "connect", "segment", "tag"]
