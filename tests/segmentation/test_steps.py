"""The default method's steps, on made-up vectors."""

import numpy as np
import pytest
from PIL import Image
from vocabfree.segmentation.everyday import Entry

from stand_in import StandIn
from vocabfree.arrays import unit
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.pipeline.dense import Cells, panels
from vocabfree.segmentation import everyday
from vocabfree.segmentation.edges import follow_edges
from vocabfree.segmentation.selection import assign, choose_names
from vocabfree.segmentation.vocabulary import with_parts_in_wholes

AXES = np.eye(8, dtype=np.float32)


def entry(name, vector, coarse="thing"):
    return Entry(name, coarse, {name: unit(vector)})


def cells_of(*objects):
    """Each object is a list of its cells' vectors."""
    owners = np.repeat(range(len(objects)), list(map(len, objects)))
    kin = (owners[:, None] == owners).astype(np.float32)
    return Cells(
        (1, len(owners)), 0.1 * np.concatenate(objects), kin / kin.sum(axis=1, keepdims=True), np.zeros(len(owners))
    )


def test_of_two_synonyms_one_is_chosen():
    sofa = [AXES[0] + 0.05 * sign * AXES[2] for sign in (1, -1) * 50]
    names = [entry("sofa", AXES[0] + 0.05 * AXES[2]), entry("couch", AXES[0] - 0.05 * AXES[2]), entry("wall", AXES[1])]
    chosen = {each.name for each in choose_names(cells_of(sofa, [AXES[1]] * 100), [*names, entry("cow", AXES[3])])}
    assert chosen in ({"sofa", "wall"}, {"couch", "wall"})


def test_a_worn_coat_belongs_to_the_person_and_a_lone_one_does_not():
    person, coat, wall = (
        entry("person", AXES[0], "person"),
        entry("coat", AXES[1], "clothing"),
        entry("wall", AXES[2] + AXES[1]),
    )
    cells = cells_of([AXES[0]] * 9, [AXES[1]] * 9, [AXES[2]] * 9)
    kept, shares = assign(cells, with_parts_in_wholes([person, coat, wall]))
    assert [kept[each].name for each in shares.argmax(axis=1)[::9]] == ["person", "person", "wall"]
    assert [each.name for each in with_parts_in_wholes([coat, wall])] == ["coat", "wall"]


def test_an_edge_moves_to_the_picture_s():
    picture = Image.new("RGB", (240, 240), "navy")
    picture.paste("gold", (123, 0, 240, 240))
    left = np.tile(np.float32(np.arange(24) < 12), (24, 1))
    winners = follow_edges(np.array([left, 1 - left]), picture).argmax(axis=0)
    assert set(winners.argmax(axis=1)) == {123}


@pytest.mark.parametrize(("size", "count"), [((1, 1), 1), ((160, 90), 1), ((300, 100), 2), ((1, 5000), 6)])
def test_panels_cover_the_picture(size, count):
    pieces = panels(Image.new("RGB", size))
    assert (len(pieces), sum(each.width * each.height for each in pieces)) == (count, size[0] * size[1])


def test_the_shipped_vectors_match_the_list():
    shipped = [path.name for path in everyday.FOLDER.glob("*.npy")]
    assert shipped == [everyday.vectors_file(StandIn(DEFAULT))], "run bank/build_everyday.py"


def test_another_encoder_embeds_the_list_once(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path))
    first = StandIn()
    second = StandIn(first.checkpoint)
    names = [each.name for each in everyday.load_everyday(first)]
    assert [each.name for each in everyday.load_everyday(second)] == names == list(dict.fromkeys(names))
    assert (bool(first.texts), second.texts) == (True, [])
