"""A language model behind any OpenAI-compatible endpoint, which describes the tagger's labels."""

import logging
import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from vocabfree.errors import ModelError, SettingsError, missing_extra
from vocabfree.tagging.questions import Message
from vocabfree_adapters.hosts import is_loopback

try:
    import openai
except ImportError as error:
    raise missing_extra("A language model needs the openai client", "llm") from error

# The paper's temperature, and a limit that stops a small model's loop but leaves a reasoning model room to think.
_SAMPLING = {"temperature": 0.7, "max_tokens": 4096}
_SENT_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}


class OpenAIChat:
    """`url` is the API's root, such as `http://localhost:8080/v1`.

    The key is `api_key` or `VOCABFREE_LLM_KEY`. No `OPENAI_` variable is sent: the server may be someone else's.
    """

    def __init__(
        self, url: str, model: str, *, api_key: str | None = None, timeout: float = 120, retries: int = 2
    ) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise SettingsError(
                "The language model's URL must look like http://localhost:8080/v1. Give any key as VOCABFREE_LLM_KEY."
            )
        self._model, self.identity = model, f"{model} at {url.rstrip('/')}"
        self._key = (os.environ.get("VOCABFREE_LLM_KEY", "") if api_key is None else api_key).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SettingsError("The language model's key holds a character that a header cannot carry. Copy it again.")
        is_local = is_loopback(parts.hostname)
        if self._key and parts.scheme == "http" and not is_local:
            raise SettingsError(f"The key would travel to {parts.hostname} in clear. Use https, or give no key.")
        transport = openai.DefaultHttpxClient(
            event_hooks={"request": [self._own_headers_only]}, follow_redirects=False, trust_env=not is_local
        )
        self._client = openai.OpenAI(
            base_url=url, api_key="unused", timeout=timeout, max_retries=retries, http_client=transport
        )
        self._sampling: dict[str, Any] = _SAMPLING

    def reply(self, messages: Sequence[Message]) -> str:
        try:
            completion = self._complete([message._asdict() for message in messages])
        except (openai.OpenAIError, ValueError) as error:  # ValueError is for a body that is not JSON
            reason = str(error).replace(self._key, "...") if self._key else str(error)
            raise ModelError(
                f"{self.identity} did not answer: {reason[:300].rstrip('.')}. "
                "Check the URL, the model's name and the key. Earlier replies are cached."
            ) from None
        try:  # the client does not check what a server sends
            content, ending = completion.choices[0].message.content, completion.choices[0].finish_reason
        except (AttributeError, LookupError, TypeError):
            return ""
        if ending in ("length", "content_filter"):  # what there is may be thoughts, or end in half a word
            logging.getLogger("vocabfree").warning("A reply of %s was cut short (%s).", self.identity, ending)
            return ""
        return content if isinstance(content, str) else ""

    def _complete(self, turns: Any) -> Any:
        """Reasoning models refuse the sampling settings, and only the refusal tells which models those are."""
        sampling = self._sampling
        try:
            return self._client.chat.completions.create(model=self._model, messages=turns, **sampling)
        except openai.BadRequestError as error:
            if not any(name in str(error) for name in sampling):
                raise
        self._sampling = {}
        return self._complete(turns)

    def _own_headers_only(self, request: Any) -> None:
        """The client adds an organisation, a project and any other headers that it finds in the environment."""
        for name in set(request.headers) - _SENT_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"
