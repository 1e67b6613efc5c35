from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vocabfree.captions.parse import parse_names, tagged
from vocabfree.papers.words import find_words

pytestmark = pytest.mark.usefixtures("spacy_model")

SPELLINGS = ["golden retriever", "Eiffel Tower", "Windows", "red fire", "fire truck", "small white", "flip-flop"]
KNOWN = {name.casefold(): name for name in [*SPELLINGS, "black and white", "shoe", "shoes", "playing", "two", "a"]}


def words_of(text):
    [(tokens, _)] = tagged([text])
    return list(find_words(tokens))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a worn brake caliper", ["brake caliper"]),
        ("A Golden Retriever Playing With Two Red Balls", ["golden retriever", "ball"]),
        ("two golden retrievers and a cute retriever", ["golden retriever", "retriever"]),
        ("an M8 hex bolt on a bench", ["M8 hex bolt", "bench"]),
        ("a red Audi TT parked outside", ["Audi TT"]),
        ("a Zorblax 3000 vacuum on the floor", ["Zorblax 3000 vacuum", "floor"]),
        ("a boat in Paris 2019", ["boat", "Paris"]),
        ("A DOG ON A BMW M3", ["dog", "BMW M3"]),
        ("the eiffel tower from a boat in Paris", ["Eiffel Tower", "boat", "Paris"]),
        ("cre\u0300me bru\u0302le\u0301e with berries", ["crème brûlée", "berry"]),
        ("fish and chips on a plate", ["fish and chips", "plate"]),
        ("a pair of scissors next to my glasses", ["scissors", "glasses"]),
        ("two glasses of wine", ["glass", "wine"]),
        ("geese on a lake", ["goose", "lake"]),
        ("a house with windows and shoes", ["house", "window", "shoe"]),
        ("a red fire truck and a small white dog", ["fire truck", "dog"]),
        ("a black and white photo of flip flops", ["flip-flop"]),
        ("a hydraulic pump on a desk, and another desk", ["hydraulic pump", "desk"]),
        ("In the park, a dog runs", ["dog", "park"]),
        ("my dog's bowl", ["bowl", "dog"]),
        ("A herd of cattle on a road", ["cattle", "road"]),
        ("A dog drinks from a sprinkler.", ["dog", "sprinkler"]),
        ("bear in a forest", ["bear", "forest"]),
        ("a dalmatian on a beach", ["dalmatian", "beach"]),
        ("dog running", ["dog"]),
        ("golden-retriever_123.jpg", ["golden retriever"]),
        ("<PERSON> with a cat https://example.org/dog.png", ["cat"]),
        ("Stock Photo of a picture frame", ["picture frame"]),
        ("leaves", ["leaf"]),
        ("two crosses and some quiches", ["cross", "quiche"]),
        ("two zorblaxes", ["zorblax"]),
        *((text, []) for text in ["", " ", "red", "two", "it", "cute", "photo", "42", "!!!"]),
    ],
)
def test_names(text, names):
    assert list(parse_names([text], known=KNOWN)[0]) == names


def test_a_caption_that_is_only_a_name_gives_that_name():
    names = "flux capacitor|zorblax|saw blade|watering can|golden retriever|rotary encoder|M8 hex bolt|Audi TT|bus|can"
    names += "|Tesla Model 3|iPhone 15 Pro|10mm socket|crème brûlée|glasses|french fries|species|t-shirt|dalmatian|lens"
    texts = names.split("|")
    assert parse_names(texts) == [(text,) for text in texts]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A Cassowary is near two big cassowaries", ["cassowary", "big", "cassowary"]),
        ("{ PERSON } has a photo of an ox at www.example.org", []),
        ("golden_retriever-puppies.jpg", ["golden", "retriever", "puppy"]),
        ("a worn brake caliper", ["worn", "brake", "caliper"]),
        ("a dog sitting on an M8x20 bolt", ["dog", "sitting", "bolt"]),
    ],
)
def test_the_papers_words(text, words):
    assert words_of(text) == words


def test_only_the_start_of_a_huge_text_is_read():
    long, unbroken = "a dog and " * 200_000 + "a cat", "x" * 2_000_000
    assert (parse_names([long, unbroken]), words_of(unbroken)) == ([("dog",), ()], [])


@given(st.lists(st.text() | st.text("aAsİß -'.&1<>\ud800"), max_size=8))
def test_any_text_parses(texts):
    results = parse_names(texts, known=KNOWN)
    assert len(results) == len(texts)
    for names in results:
        assert len({name.casefold() for name in names}) == len(names)
        assert all(name and name == name.strip() for name in names)


def test_threads_get_their_own_results():
    things = ["dog", "cat", "bolt", "boat"]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda thing: parse_names([f"a {thing} on a table"] * 300), things)
    assert list(results) == [[(each, "table")] * 300 for each in things]
