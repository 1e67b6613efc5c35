"""Classifying, tagging, segmenting and adding captions and images on a Ray cluster. docs/ray.md is the manual."""

from importlib.util import find_spec

from vocabfree.errors import missing_extra

if find_spec("ray") is None or find_spec("pandas") is None:
    raise missing_extra("The Ray adapter needs Ray Data", "ray")

from vocabfree_adapters.ray.captions import add_captions
from vocabfree_adapters.ray.cluster import connect
from vocabfree_adapters.ray.images import classify, detect, segment, tag
from vocabfree_adapters.ray.index import add_images
from vocabfree_adapters.ray.workers import Workers

__all__ = ["Workers", "add_captions", "add_images", "classify", "connect", "detect", "segment", "tag"]
