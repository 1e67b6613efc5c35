"""Name what is in an image without a list of classes."""

from vocabfree.captions.caption import Caption, StoredCaption
from vocabfree.captions.read import read_captions
from vocabfree.classification.classifier import Classifier
from vocabfree.detection.detector import Detector
from vocabfree.detection.results import DetectedObject, Detection
from vocabfree.errors import (
    CaptionError,
    ImageError,
    ImageNotFoundError,
    ImageTooLargeError,
    IncompatibleStoreError,
    MissingDependencyError,
    ModelError,
    ReadOnlyStoreError,
    SettingsError,
    StoreError,
    VocabfreeError,
)
from vocabfree.index.image_index import ImageIndex
from vocabfree.index.results import ChangedLabel, Duplicates, Embedding, IndexReport, Pruned, SearchHit
from vocabfree.knowledge.examples import Example, StoredExample
from vocabfree.knowledge.memory import MemoryEntry
from vocabfree.labels import read_labels
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.copying import copy_store
from vocabfree.pipeline.label_memory import LabelMemory
from vocabfree.pipeline.results import Failure
from vocabfree.pipeline.stream import Listing, Stream
from vocabfree.pipeline.teaching import Doubt, ExamplesReport
from vocabfree.reporting.datasets.coco import CocoExport
from vocabfree.reporting.datasets.crops import CropsExport
from vocabfree.reporting.datasets.label_studio import LabelStudioExport
from vocabfree.reporting.datasets.yolo import YoloExport
from vocabfree.reporting.folders import sort_photo
from vocabfree.reporting.keywords import write_keywords
from vocabfree.reporting.report import Report, write_report
from vocabfree.reporting.review import ReviewReport, apply_review
from vocabfree.results import Candidate, Evidence
from vocabfree.segmentation.results import Region, Segmentation
from vocabfree.segmentation.segmenter import Segmenter
from vocabfree.segmentation.settings import OpenVocabularySegmenter
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.stores.protocol import Store
from vocabfree.tagging.heat import HeatMap
from vocabfree.tagging.results import Tag, Tagging
from vocabfree.tagging.tagger import Tagger

__all__ = [
    "Candidate",
    "Caption",
    "CaptionError",
    "ChangedLabel",
    "Classification",
    "Classifier",
    "CocoExport",
    "CropsExport",
    "DetectedObject",
    "Detection",
    "Detector",
    "Doubt",
    "Duplicates",
    "Embedding",
    "Evidence",
    "Example",
    "ExamplesReport",
    "Failure",
    "HeatMap",
    "ImageError",
    "ImageIndex",
    "ImageNotFoundError",
    "ImageTooLargeError",
    "InMemoryStore",
    "IncompatibleStoreError",
    "IndexReport",
    "LabelMemory",
    "LabelStudioExport",
    "Listing",
    "MemoryEntry",
    "MissingDependencyError",
    "ModelError",
    "OpenVocabularySegmenter",
    "Pruned",
    "ReadOnlyStoreError",
    "Region",
    "Report",
    "ReviewReport",
    "SearchHit",
    "Segmentation",
    "Segmenter",
    "SettingsError",
    "Store",
    "StoreError",
    "StoredCaption",
    "StoredExample",
    "Stream",
    "Tag",
    "Tagger",
    "Tagging",
    "VocabfreeError",
    "YoloExport",
    "apply_review",
    "copy_store",
    "read_captions",
    "read_labels",
    "sort_photo",
    "write_keywords",
    "write_report",
]
