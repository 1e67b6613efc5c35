import numpy as np

from vocabfree.scoring.candidates import Name, Pool

PARENTS = {"dog": "animal", "cat": "animal", "beagle": "dog", "basset": "dog", "pug": "dog", "car": "vehicle"}


def pool(*taught, **logits):
    """A small tree whose names are all unlike each other. `taught` is pairs of a `Name` and its logit."""
    texts = ["animal", "vehicle", *PARENTS]
    names = [*(Name(text, concept) for concept, text in enumerate(texts)), *(name for name, _ in taught)]
    parents = [texts.index(PARENTS[name.text]) if name.text in PARENTS else -1 for name in names]
    values = [*(logits.get(text, -10) for text in texts), *(logit for _, logit in taught)]
    return Pool(names, parents, np.eye(len(names), dtype=np.float32), np.array(values, np.float32))
