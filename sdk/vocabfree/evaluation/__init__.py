"""Metrics that accumulate over a stream of results, and readers of labelled folders. Every figure is a percentage."""

from vocabfree.evaluation.classification import ClassificationMetrics, ClassificationScores, Matching
from vocabfree.evaluation.comparison import evaluate_classification
from vocabfree.evaluation.datasets import (
    LabelledImage,
    MaskedImage,
    SegmentationSet,
    TaggedImage,
    TaggingSet,
    read_classification,
    read_mask,
    read_segmentation,
    read_tagging,
)
from vocabfree.evaluation.detection import DetectionMetrics, DetectionScores, evaluate_detection
from vocabfree.evaluation.instances import DetectionSet, read_detection
from vocabfree.evaluation.segmentation import SegmentationMetrics, SegmentationScores
from vocabfree.evaluation.similarity import NameSimilarity, SentenceSimilarity, exact_similarity
from vocabfree.evaluation.tagging import (
    FoundTagMetrics,
    FoundTagScores,
    TaggingMetrics,
    TaggingScores,
    evaluate_tagging,
)

__all__ = [
    "ClassificationMetrics",
    "ClassificationScores",
    "DetectionMetrics",
    "DetectionScores",
    "DetectionSet",
    "FoundTagMetrics",
    "FoundTagScores",
    "LabelledImage",
    "MaskedImage",
    "Matching",
    "NameSimilarity",
    "SegmentationMetrics",
    "SegmentationScores",
    "SegmentationSet",
    "SentenceSimilarity",
    "TaggedImage",
    "TaggingMetrics",
    "TaggingScores",
    "TaggingSet",
    "evaluate_classification",
    "evaluate_detection",
    "evaluate_tagging",
    "exact_similarity",
    "read_classification",
    "read_detection",
    "read_mask",
    "read_segmentation",
    "read_tagging",
]
