"""A fall in the default classifier's accuracy on real photos fails here."""

import pytest

from vocabfree.evaluation import evaluate_classification, exact_similarity

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("name", "clusters", "words"), [("oxford_pets", 76, 62), ("food101", 81, 75)])
async def test_naming_quality(shared, name, clusters, words):
    rows = await evaluate_classification(shared / "data/classification" / name, similarity=exact_similarity)
    for scores in (rows["classify"], rows["collection"]):
        assert scores.cluster_accuracy >= clusters
        assert scores.semantic_iou >= words
