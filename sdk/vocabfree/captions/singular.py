"""The singular of a noun.

Of 6,843 plurals in real captions, spaCy's lemma cuts 325 such as "jeans" and "species" and gives "leave" for "leaves";
inflect cuts 283, and gives "bu" for "bus".
"""

from vocabfree.captions.language import lexicon
from vocabfree.captions.wordlists import PLURAL_ONLY, SINGULARS

_ENDINGS = (("s", ""), ("ies", "y"), ("es", ""))


def singular(word: str, *, tagged_plural: bool = False) -> str:
    """The singular of a lower-case word. One that is not in the dictionary changes only if `tagged_plural`."""
    if word in PLURAL_ONLY or word.endswith("ss"):
        return word
    if word in SINGULARS:
        return SINGULARS[word]
    nouns, irregular = lexicon().nouns, lexicon().irregular_singulars.get(word)
    if irregular and (word.endswith("ves") or word not in nouns):
        return irregular[0]
    if word.endswith("men") and word not in nouns and f"{word[:-3]}man" in nouns:
        return f"{word[:-3]}man"
    if not word.endswith("s") or len(word) < 4 or (word in nouns and word.endswith(("as", "is", "os", "us"))):
        return word
    stems = [word.removesuffix(ending) + stem for ending, stem in _ENDINGS if word.endswith(ending)]
    if word.endswith(("ches", "sses")):  # the dictionary also has "bunche" and "crosse"
        stems.reverse()
    if found := next((stem for stem in stems if stem in nouns), None):
        return found
    if word in nouns or not tagged_plural or word.endswith(("is", "us")):
        return word
    return word[:-2] if word.endswith(("ches", "shes", "sses", "xes")) else word[:-1]
