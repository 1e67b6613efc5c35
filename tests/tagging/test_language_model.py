import json

import pytest

from stand_in import picture
from tagging.chat_server import chat_server, completion
from vocabfree import ModelError, SettingsError, Tagger
from vocabfree.runtime.cache import cache_root
from vocabfree.tagging.questions import ask, listed_items
from vocabfree_adapters.openai_chat import OpenAIChat

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.mark.parametrize(
    ("reply", "items"),
    [
        (
            "Sure!\n- whiskers\n* **pointed ears**: they stand up\n- whiskers.\nHope that helps.",
            ["whiskers", "pointed ears"],
        ),
        ("1. a long tail (often striped)\r\n2) short-haired - mostly", ["a long tail", "short-haired"]),
        ("<think>\n- no\n</think>\n- fur", ["fur"]),
        ("Let me see:\n- is it a dog?\n</think>\n- fur", ["fur"]),
        ("- is it a dog?\n</think>", []),
        ("<think>\n- cut off", []),
        ("I cannot help with that.", []),
        ("- " + "word " * 40, []),
    ],
)
def test_lists_are_read_from_replies(reply, items):
    assert listed_items(reply) == items


@pytest.mark.anyio
async def test_replies_become_the_papers_sentences_and_are_asked_once(stand_in):
    replies = {
        "features": "- whiskers\n- a furry animal",
        "kinds": "- Ragdoll",
        "broader": "- pet",
        "places": "- garden",
    }

    def answer(messages):
        return completion(next(reply for word, reply in replies.items() if word in messages[-1]["content"]))

    with chat_server(answer) as (url, requests):
        for labels in (["cat"], ["cat", "Cat_flap"]):
            await Tagger.open(labels=labels, llm=OpenAIChat(url, "small"), model=stand_in.name).tag(picture(0))
    assert len(requests) == 2 * 4
    assert {
        "a cat, which has whiskers",
        "a cat, which is a furry animal",
        "a Ragdoll, which is a cat",
        "a cat, which is a pet",
        "a Cat flap, which appears together with the garden",
    } <= set(stand_in.texts)


@pytest.mark.parametrize(
    "reply",
    [
        *map(completion, ["", None, "No.", "- coast\n- cliff", "- hmm\n</think>"]),
        completion("- first I should\n- think abo", "length"),
        completion("- garden\n- be", "content_filter"),
        (200, "{}"),
        (200, "[1]"),
    ],
)
def test_a_bad_reply_is_retried_once_reported_and_not_cached(reply, caplog):
    replies = [reply, reply, completion("- sofa")]
    with chat_server(lambda _: replies.pop(0)) as (url, _):
        assert ask(OpenAIChat(url, "small"), "cat", "scenes") == ()
        assert "Skipped the scenes of 'cat'" in caplog.text
        assert ask(OpenAIChat(url, "small"), "cat", "scenes") == ("sofa",)


@pytest.mark.parametrize(("status", "attempts"), [(502, 3), (429, 3), (401, 1), (400, 1), (200, 1)])
def test_a_failing_server_gives_a_clear_error_after_bounded_retries(status, attempts):
    with (
        chat_server(lambda _: (status, "<html>no s3cret here")) as (url, requests),
        pytest.raises(ModelError, match=f"small at {url} did not answer") as caught,
    ):
        ask(OpenAIChat(url, "small", api_key="s3cret"), "cat", "scenes")
    assert len(requests) == attempts
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("refused", ["max_tokens", "temperature"])
def test_a_reasoning_model_is_asked_without_the_settings_that_it_refuses(refused):
    def answer(_):
        refusal = {"error": {"message": f"Unsupported parameter: '{refused}' is not supported with this model."}}
        return (400, json.dumps(refusal)) if refused in requests[-1][1] else completion("- sofa")

    with chat_server(answer) as (url, requests):
        model = OpenAIChat(url, "thinker")
        assert ask(model, "cat", "scenes") == ask(model, "dog", "scenes") == ("sofa",)
    assert [refused in request for _, request in requests] == [True, False, False]


def test_items_that_the_first_release_cached_are_not_trusted():
    replies = [completion("- is it a dog"), completion("- beagle")]
    with chat_server(lambda _: replies.pop(0)) as (url, _):
        ask(OpenAIChat(url, "small"), "dog", "subclasses")
        next(cache_root().glob("replies*")).rename(cache_root() / "replies")
        assert ask(OpenAIChat(url, "small"), "dog", "subclasses") == ("beagle",)


def test_a_label_is_only_text():
    label = 'cat" {most} {0}\n- dog'
    with chat_server(lambda _: completion("- sofa")) as (url, requests):
        ask(OpenAIChat(url, "small"), label, "scenes")
    [(_, request)] = requests
    assert [each["role"] for each in request["messages"]] == ["system", "user", "assistant", "user"]
    assert request["messages"][-1]["content"] == f"List up to 6 places where {json.dumps(label)} is seen in photos."


@pytest.mark.parametrize("key", ["", "mine"])
def test_only_its_own_key_is_sent(monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private\nAuthorization: private")
    monkeypatch.setenv("VOCABFREE_LLM_KEY", key)
    with chat_server(lambda _: completion("- sofa")) as (url, requests):
        ask(OpenAIChat(url, "small"), "cat", "scenes")
    [(headers, _)] = requests
    assert "private" not in str(headers)
    assert headers["Authorization"] == (f"Bearer {key}" if key else None)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("localhost:8080", ""),
        ("http://me:pw@localhost/v1", ""),
        ("http://llm.invalid/v1", "k"),
        ("http://localhost", "a\nb"),
    ],
)
def test_unsafe_settings_are_refused_before_any_request(url, key):
    with pytest.raises(SettingsError):
        OpenAIChat(url, "small", api_key=key)
