import subprocess
import sys

import anyio
import numpy as np
import pytest

from photos import CAT, COFFEE, MOTORCYCLE
from vocabfree import Caption, CaptionError, Classifier, InMemoryStore, SettingsError, copy_store, read_captions
from vocabfree.pipeline.engine import load_engine
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.stores.protocol import Partition, scan_all
from vocabfree.taxonomy.vectors import name_cache

pytestmark = pytest.mark.anyio

BIKE = Caption(text="a red motorcycle parked in a garage", label="SKU_17 (Red)")
WEB = [
    "A cat is looking at the camera",
    "my tabby cats, photo by @someone",
    "two cats on a sofa",
    "a cup of coffee on a saucer",
    "coffee in the morning",
    "motorcycles in a garage",
    "a red motorcycle",
]


@pytest.fixture
def encoded(monkeypatch):
    """The texts that go to the encoder."""
    encoder = load_engine(DEFAULT_MODEL, None).encoder
    texts, encode = [], encoder.encode_texts
    monkeypatch.setattr(encoder, "encode_texts", lambda new: texts.extend(new) or encode(new))
    return texts


def forget_names():
    name_cache(load_engine(DEFAULT_MODEL, None).encoder)._vectors.clear()


async def test_a_label_wins_on_its_image_alone_until_it_is_removed(store):
    async with Classifier.open(store=store) as classifier:
        before = [await classifier.classify(each) for each in (MOTORCYCLE, CAT)]
        assert await classifier.add_captions([BIKE], domain="garage") == 1
        result = await classifier.classify(MOTORCYCLE)
        assert (result.label, result.confident) == (BIKE.label, True)
        assert (result.evidence[0].text, result.evidence[0].domain) == (BIKE.text, "garage")
        assert (await classifier.classify(CAT)).label == before[1].label
        assert await classifier.remove_captions(domain="garage") == 1
        assert (await classifier.classify(MOTORCYCLE)).label == before[0].label
        assert BIKE.label not in [each.label async for each in classifier.memory.entries()]


async def test_one_plain_caption_teaches_a_name(spacy_model):
    classifier = Classifier.open()
    await classifier.add_captions("a ristretto in a red demitasse with a spoon")
    assert (await classifier.classify(COFFEE)).label == "ristretto"


async def test_adding_twice_changes_and_encodes_nothing(store, encoded):
    async with Classifier.open(store=store) as classifier:
        assert await classifier.add_captions(iter([BIKE, BIKE])) == 1
        assert await classifier.add_captions([BIKE]) == 0
        assert await classifier.domains() == {"default": 1}
    assert encoded == [BIKE.text]


async def test_name_vectors_are_stored(spacy_model, encoded, tmp_path):
    await Classifier.open(store=tmp_path).add_captions(WEB)
    forget_names()
    encoded.clear()
    await Classifier.open(store=tmp_path).classify(CAT)
    assert encoded == []


async def test_another_process_sees_the_captions(tmp_path):
    await Classifier.open(store=tmp_path).add_captions([BIKE])
    command = [sys.executable, "-m", "vocabfree", "classify", MOTORCYCLE, "--store", tmp_path]
    assert BIKE.label in (await anyio.run_process(command, stderr=subprocess.DEVNULL)).stdout.decode()


async def test_a_caption_counts_for_the_rest_of_a_running_stream():
    classifier, labels = Classifier.open(granularity="basic"), []
    send, receive = anyio.create_memory_object_stream(1)
    with send, receive:
        await send.send(MOTORCYCLE)
        async for result in classifier.stream(receive):
            labels.append(result.label)
            await send.send(MOTORCYCLE) if await classifier.add_captions([BIKE]) else send.close()
    assert labels == ["motorcycle", BIKE.label]


async def test_domains_limit_a_call_and_memory_does_not_get_round_that():
    classifier = Classifier.open()
    await classifier.add_captions([BIKE], domain="garage")
    assert (await classifier.classify(MOTORCYCLE, domains=["garage"])).label == BIKE.label
    await classifier.add_captions([Caption(text="a whisk", label="whisk")], domain="kitchen")
    result = await classifier.classify(MOTORCYCLE, domains=["kitchen"])
    assert BIKE.label not in result.model_dump_json()
    assert (await classifier.classify(MOTORCYCLE)).label == BIKE.label


async def test_without_the_bank_an_image_that_fits_no_caption_is_not_confident():
    classifier = Classifier.open(bank=False)
    await classifier.add_captions([BIKE])
    results = [each async for each in classifier.stream([MOTORCYCLE, CAT, np.zeros((99, 99, 3), np.uint8)])]
    assert [(each.label, each.confident) for each in results] == [(BIKE.label, each) for each in (True, False, False)]


async def test_namespaces_share_nothing(store):
    store = store or InMemoryStore()
    async with Classifier.open(store=store, namespace="a") as mine:
        await mine.add_captions([BIKE])
        await mine.memory.correct(CAT, "Chelsea")
        await mine.memory.pin("my brew", instead_of=(await mine.classify(COFFEE)).label)
        theirs = Classifier.open(store=store, namespace="b")
        assert [each async for each in theirs.memory.entries()] == []
        with pytest.raises(SettingsError, match="has none"):
            await theirs.remove_captions(domain="default")
        said = "".join([each.model_dump_json() async for each in theirs.stream([MOTORCYCLE, CAT, COFFEE])])
        assert not any(secret in said for secret in (BIKE.text, BIKE.label, "Chelsea", "my brew"))


@pytest.mark.parametrize("method", ["cased", "uppercased"])
async def test_the_papers_recipes(spacy_model, method):
    classifier = Classifier.open(method=method)
    await classifier.add_captions(WEB)
    results = [each async for each in classifier.stream([CAT, COFFEE, MOTORCYCLE])]
    assert [each.label for each in results] == ["cat", "coffee", "motorcycle"]
    assert {each.label for each in results[0].candidates} == {"cat", "coffee", "motorcycle"}
    with pytest.raises(SettingsError, match="alone"):
        await classifier.classify_collection([CAT])


@pytest.mark.parametrize(("method", "has_words"), [("default", False), ("cased", True)])
async def test_only_the_papers_method_stores_its_words_and_it_reads_captions_without(spacy_model, method, has_words):
    store = InMemoryStore()
    await Classifier.open(store=store, method=method).add_captions(WEB)
    payloads = [record.payload async for page in scan_all(store, Partition("", "captions")) for record in page]
    assert {("names" in each, "words" in each) for each in payloads} == {(True, has_words)}
    assert (await Classifier.open(store=store, method="cased").classify(CAT)).label == "cat"


async def test_an_export_reads_back(tmp_path):
    classifier, formula = Classifier.open(), Caption(text="=SUM(A1:A9)", label="-ve terminal")
    await classifier.add_captions([BIKE, formula])
    assert await classifier.export_captions(tmp_path / "out.csv") == 2
    assert set(read_captions(tmp_path / "out.csv")) == {each async for each in classifier.list_captions()}


@pytest.mark.parametrize("captions", [[""], [7], {"a": "b"}, None, ["x" * 100_001], ["\udc80"], ["a\0b"]])
async def test_bad_captions_are_refused(captions):
    with pytest.raises(CaptionError):
        await Classifier.open().add_captions(captions)


async def test_removing_needs_to_be_told_what():
    classifier = Classifier.open()
    await classifier.add_captions([BIKE])
    with pytest.raises(SettingsError):
        await classifier.remove_captions()
    assert await classifier.remove_captions([]) == 0
    assert await classifier.remove_captions([BIKE]) == 1


async def test_a_copy_has_everything_and_resumes(tmp_path):
    async with Classifier.open(store=tmp_path / "a", namespace="shop") as source:
        await source.add_captions([BIKE])
        await source.memory.correct(CAT, "Chelsea")
    target = f"qdrant+file://{tmp_path}/b"
    assert [(await copy_store(tmp_path / "a", target)).records for _ in range(2)] == [3, 0]  # with its name
    async with Classifier.open(store=target, namespace="shop") as copy:
        assert [each.label async for each in copy.stream([MOTORCYCLE, CAT])] == [BIKE.label, "Chelsea"]


async def test_names_that_the_bank_has_are_not_encoded(spacy_model, encoded):
    forget_names()
    await Classifier.open().add_captions("a cat and a flux capacitor")
    assert encoded == ["a photo of a flux capacitor", "a cat and a flux capacitor"]


async def test_a_name_in_a_huge_domain_needs_more_evidence(spacy_model):
    class Huge(InMemoryStore):
        async def counts(self, partition):
            return {"default": 1_000_000}

    labels = []
    for store in (InMemoryStore(), Huge()):
        classifier = Classifier.open(store=store)
        await classifier.add_captions("a ristretto in a red demitasse with a spoon")
        labels.append((await classifier.classify(COFFEE)).label)
    assert labels == ["ristretto", "espresso"]
