"""What int8 costs: the naming metrics with the compiled image tower's vectors, and with open_clip's in fp32.

    python benchmarks/speed_precision.py LABELLED_FOLDER... --every 3

Both get the same bank and the default settings. The last lines are means over the folders.
"""

import argparse
from pathlib import Path

import anyio
import numpy as np

from speed_tools import OpenClip
from vocabfree import Classifier
from vocabfree.arrays import Floats
from vocabfree.evaluation import ClassificationMetrics, SentenceSimilarity, read_classification
from vocabfree.runtime.loops import result_of


async def compiled_vectors(paths: list[Path]) -> Floats:
    engine = (await Classifier.open(device="cpu")._namer()).engine
    jobs = [engine.start(path, engine.whole_image) for path in paths]
    return np.concatenate([(await result_of(job.encoded)).vectors.pooled for job in jobs])


async def names(vectors: Floats) -> list[str]:
    return [naming.label for naming in await (await Classifier.open(device="cpu")._namer()).name(vectors)]


def scores(said: list[str], truths: list[str], similarity: SentenceSimilarity) -> list[float]:
    metrics = ClassificationMetrics(similarity=similarity)
    for name, truth in zip(said, truths, strict=True):
        metrics.add(predicted=name, truth=truth)
    result = metrics.result()
    return [result.cluster_accuracy, result.semantic_iou, result.semantic_similarity]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="use every nth image")
    arguments = parser.parse_args()
    model, similarity, figures, cosines, agreement = OpenClip(), SentenceSimilarity(), [], [], []
    print("cluster accuracy, semantic IoU and semantic similarity, for int8 and then for fp32")
    for folder in arguments.folders:
        images = read_classification(folder)[:: arguments.every]
        paths, truths = [image.path for image in images], [image.label for image in images]
        vectors = await compiled_vectors(paths), model.images(paths)
        said = [await names(each) for each in vectors]
        cosines.extend(np.vecdot(*vectors))
        agreement.extend(np.equal(*said))
        figures.append([scores(each, truths, similarity) for each in said])
        print(f"{folder.name:16}", *np.round(figures[-1], 1), flush=True)
    print(f"{'mean':16}", *np.mean(figures, axis=0).round(1))
    print(f"{len(cosines)} images: cosine {np.mean(cosines):.4f} (least {min(cosines):.4f})")
    print(f"{np.mean(agreement):.0%} have the same label")


if __name__ == "__main__":
    anyio.run(main)
