"""Telling what a picture shows from how it was made."""

from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats, softmax, unit
from vocabfree.models.profile import Profile
from vocabfree.taxonomy.bank import Bank
from vocabfree.taxonomy.concepts import MEDIA

# In units of the profile's `medium_lead`. Photos often resemble a model or clip art, and seldom a painting or a page.
_LEADS = np.array([0 if name == "photo" else 2.3 if name in ("cartoon", "statue", "toy") else 1 for name in MEDIA])
IS_TEXT = np.isin(list(MEDIA), ("document", "screenshot"))
IS_DEPICTION = ~IS_TEXT & (_LEADS > 0)
_TEMPERATURE, _NEGLIGIBLE = 0.5, 0.01


def media_chances(images: Floats, bank: Bank, profile: Profile) -> Floats:
    """(images, MEDIA): the probability of each."""
    return softmax(
        (profile.scale * np.vecdot(bank.media, images[:, None]) - profile.medium_lead * _LEADS) / _TEMPERATURE
    )


def without_medium(images: Floats, media: Floats, bank: Bank) -> Floats:
    """(images, dimensions): a depiction loses what sets its medium apart from a photo, as the prompts differ by it."""
    directions = unit(bank.media - bank.media[0])
    amounts = np.vecdot(directions, images[:, None]).clip(0) * media * IS_DEPICTION
    return np.asarray(images - (amounts[..., None] * directions).sum(axis=1), np.float32)


def unless_printed(
    logits: Floats, names: Floats, realms: Sequence[str], image: Floats, bank: Bank, profile: Profile
) -> Floats:
    """The log odds of tags, each with its vector and realm, when the whole image may be a page or a screen.

    An encoder reads, and printed words are not things. So a name that is no kind of document has P * (1 - P(text)).
    """
    if (is_text := float(media_chances(image[None], bank, profile)[0] @ IS_TEXT)) < _NEGLIGIBLE:
        return logits
    is_document = IS_TEXT[np.vecdot(names[:, None], bank.media).argmax(axis=1)] | np.equal(realms, "document")
    lowered = np.log(max(1 - is_text, 1e-6)) - np.logaddexp(-logits, np.log(is_text))
    return np.asarray(np.where(is_document, logits, lowered), np.float32)
