"""Rebuild the segmenter's vectors from sdk/vocabfree/segmentation/everyday.txt.

python bank/build_everyday.py
"""

from vocabfree.encoder.checkpoint import DEFAULT
from vocabfree.encoder.load import load_encoder
from vocabfree.segmentation.everyday import FOLDER, write_vectors

if __name__ == "__main__":
    encoder = load_encoder(DEFAULT.name, "cpu")
    for stale in FOLDER.glob("everyday-*.npy"):
        stale.unlink()
    write_vectors(encoder, FOLDER)
