"""The default method's steps, on made-up vectors."""

import numpy as np
import pytest
from PIL import Image

from stand_in import StandIn
from vocabfree.arrays import unit
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.profile import shipped_profile
from vocabfree.pipeline.dense import Cells, panels
from vocabfree.segmentation.edges import follow_edges
from vocabfree.segmentation.selection import assign, choose_names
from vocabfree.segmentation.vocabulary import RegionClass, listed_classes, with_parts_in_wholes

AXES = np.eye(8, dtype=np.float32)
PROFILE = shipped_profile(DEFAULT)


def region(name, vector, realm="thing"):
    return RegionClass(name, realm, {name: unit(vector)})


def cells_of(*objects):
    """Each object is a list of its cells' vectors."""
    owners = np.repeat(range(len(objects)), list(map(len, objects)))
    kin = (owners[:, None] == owners).astype(np.float32)
    return Cells(
        (1, len(owners)), 0.1 * np.concatenate(objects), kin / kin.sum(axis=1, keepdims=True), np.zeros(len(owners))
    )


def test_of_two_synonyms_one_is_chosen():
    sofa = [AXES[0] + 0.05 * sign * AXES[2] for sign in (1, -1) * 50]
    names = [
        region("sofa", AXES[0] + 0.05 * AXES[2]),
        region("couch", AXES[0] - 0.05 * AXES[2]),
        region("wall", AXES[1]),
    ]
    cells = cells_of(sofa, [AXES[1]] * 100)
    chosen = {each.name for each in choose_names(cells, [*names, region("cow", AXES[3])], PROFILE)}
    assert chosen in ({"sofa", "wall"}, {"couch", "wall"})


def test_a_worn_coat_belongs_to_the_person_and_a_lone_one_does_not():
    person, coat, wall = (
        region("person", AXES[0], "person"),
        region("coat", AXES[1], "clothing"),
        region("wall", AXES[2] + AXES[1]),
    )
    cells = cells_of([AXES[0]] * 9, [AXES[1]] * 9, [AXES[2]] * 9)
    kept, shares = assign(cells, with_parts_in_wholes([person, coat, wall]), PROFILE)
    assert [kept[each].name for each in shares.argmax(axis=1)[::9]] == ["person", "person", "wall"]
    assert [each.name for each in with_parts_in_wholes([coat, wall])] == ["coat", "wall"]


def test_an_edge_moves_to_the_picture_s():
    picture = Image.new("RGB", (150, 150), "navy")
    picture.paste("gold", (78, 0, 150, 150))
    left = np.tile(np.float32(np.arange(24) < 12), (24, 1))
    winners = follow_edges(np.array([left, 1 - left]), picture).argmax(axis=0)
    assert set(winners.argmax(axis=1)) == {78}


@pytest.mark.parametrize(("size", "count"), [((1, 1), 1), ((160, 90), 1), ((300, 100), 2), ((1, 5000), 6)])
def test_panels_cover_the_picture(size, count):
    pieces = panels(Image.new("RGB", size))
    assert (len(pieces), sum(each.width * each.height for each in pieces)) == (count, size[0] * size[1])


def test_another_encoder_embeds_the_list_once(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path))
    first = StandIn()
    second = StandIn(first.checkpoint)
    names = [each.name for each in listed_classes(first)]
    assert [each.name for each in listed_classes(second)] == names == list(dict.fromkeys(names))
    assert (bool(first.texts), second.texts) == (True, [])
