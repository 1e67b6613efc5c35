"""An encoder's profile: every tuned number that depends on the encoder. `vocabfree calibrate` fits them."""

import logging
import math
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, ValidationError

from vocabfree.errors import SettingsError
from vocabfree.models.checkpoint import Checkpoint, logit_scale_and_bias
from vocabfree.runtime.process import once_per_process

SHIPPED = Path(__file__).parent / "profiles"


class Profile(BaseModel):
    """Priors, leads and biases are natural logarithms of odds. A scale turns a cosine into such a logit."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    encoder: str  # the checkpoint's identity
    logit_scale: PositiveFloat  # as trained; the papers' recipes use it

    # A name's logit is scale * cosine + the priors that apply to it.
    scale: PositiveFloat
    rarity_prior: float  # for each of the four steps from an everyday name to an obscure one
    breadth_prior: float  # for each e-fold of narrower names, whose evidence counts for a broad name as well
    texture_prior: float  # few captions speak of textures, so encoders under-rate them
    aerial_prior: float  # the same, for land seen from above
    scene_prior: float  # places and actions show in most photos of things, and would take their place
    proper_name_prior: float  # a famous place has to beat every other one of its kind, and a less famous one by more
    tail_prior: float  # of the long tail's best known names,
    brand_prior: float  # of the best known logos,
    tail_rarity_prior: float  # and for each step by which either is less known
    medium_lead: float  # that "a painting of ..." needs over "a photo of ..."
    medium_prior: float  # in such a depiction: of the medium and the scene,
    depicted_kind_prior: float  # and of names that are narrower than a basic one

    # The answer is the name of highest expected credit: see `scoring.decision.expected_credit`.
    temperature: PositiveFloat
    parent_credit: PositiveFloat
    likeness_weight: PositiveFloat
    likeness_width: PositiveFloat

    # From evidence to the probability that the answer is right: see `scoring.decision.confidence`.
    mass_slope: float
    mass_bias: float
    clarity_slope: float
    half_clear: float

    # Cosines between images, and the say that similar images have.
    unlike: float  # up to here, another image has no say
    alike: float  # from here, it has its whole say
    twin: float  # two shots of one thing, or an image and a crop of it
    memory_weight: PositiveFloat
    memory_margin: NonNegativeFloat
    collection_weight: PositiveFloat

    # Example photos: see `scoring.examples`.
    example_ridge: PositiveFloat
    example_scale: float
    text_scale: float
    known_bias: float
    known_share: float
    known_cosine: float
    known_text: float
    known_distance: float
    known_excess: float
    known_alone: float
    correction_prior: float  # one correction says less of other photos than examples that were chosen to teach

    # Cosines between names.
    synonym: float
    akin: float

    # Tagging: see `tagging.ratios`.
    patch_scale: PositiveFloat
    kind_weight: PositiveFloat
    person_weight: PositiveFloat  # most of a person's patches look like clothes, so encoders under-rate people
    pooled_weight: float
    spread_weight: float
    tag_slope: float
    even_evidence: float
    chance_evidence: float
    unasked_prior: float  # a name that nobody asked about is less likely than a given label
    rcnn_slope: float
    rcnn_even_score: float

    # Detecting: see `scoring.objects`.
    object_bias: float
    finder_slope: PositiveFloat
    peer_slope: float
    crop_bias: float
    crop_slope: float
    overlap_penalty: NonNegativeFloat

    # Searching images by text: see `scoring.search`.
    search_slope: PositiveFloat
    search_even: float  # the cosine at which an image is as likely to fit a text as not
    search_spread: NonNegativeFloat  # the standard deviation of a text's cosines with images that do not fit it

    # Segmenting: see `pipeline.dense` and `segmentation.selection`.
    centring: float  # the share of the mean cell, which is the scene, that is taken from every cell
    cell_scale: PositiveFloat
    least_lead: PositiveFloat  # a name gains nothing on a cell where it leads by less
    stuff_prior: float  # a thing's meaning leaks into the patches around it,
    plain_prior: float  # most of all into those that show nothing themselves
    part_prior: float
    common_prior: float  # of a thing that is not on the list of regions, until the classifier sees it too
    other_prior: float  # of the names that stand for "other", beside given labels


def is_profile(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"logit_scale"' in file.read(256)


def read_profile(path: str | Path, checkpoint: Checkpoint) -> Profile:
    try:
        profile = Profile.model_validate_json(Path(path).read_bytes())
    except (OSError, ValidationError) as error:
        raise SettingsError(f"Cannot read the profile {path}. `vocabfree calibrate` writes one. {error}") from error
    if profile.encoder != checkpoint.identity:
        raise SettingsError(f"The profile {path} is for another encoder than {checkpoint.name}. Give its model too.")
    return profile


@once_per_process
def shipped_profile(checkpoint: Checkpoint) -> Profile:
    """The encoder's own, or else its family's, with the scales moved as far as the trained one differs."""
    profiles = {path.stem: Profile.model_validate_json(path.read_bytes()) for path in SHIPPED.glob("*.json")}
    for profile in profiles.values():
        if profile.encoder == checkpoint.identity:
            return profile
    logging.getLogger("vocabfree").warning(
        "%s has no profile, so its scores are rough. `vocabfree calibrate` fits one.", checkpoint.name
    )
    log_scale, bias = logit_scale_and_bias(checkpoint)
    family = profiles["clip-b32" if bias is None else "siglip2-b16"]
    ratio = math.exp(log_scale) / family.logit_scale
    scales = {name: ratio * getattr(family, name) for name in ("logit_scale", "scale", "patch_scale", "cell_scale")}
    return family.model_copy(update={"encoder": checkpoint.identity, **scales})
