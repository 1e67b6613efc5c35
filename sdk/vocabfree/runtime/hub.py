"""The Hugging Face client, which every model download goes through."""

from collections.abc import Iterator

from vocabfree.errors import ModelError

HEADERS = {"user-agent": "vocabfree"}  # the client's own gives versions

_RETRIES = 3
_LONGEST_TIMEOUT = 7 * 86_400  # hosts set years to mean "never", and from 25 days on, connecting fails with an overflow


def configure_hub() -> None:
    """Call before any download. The client reads its variables only at import, which the host may have done."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_TIMEOUT)


def cannot_fetch(repository: str, reason: object) -> ModelError:
    return ModelError(
        f"Cannot fetch {repository}: {str(reason).rstrip('.')}. "
        "Check the name and the network, or run `vocabfree prepare` where there is one."
    )


def fetch_range(repository: str, name: str, revision: str, start: int, stop: int) -> Iterator[bytes]:
    """Bytes `start` up to `stop` of a file, in pieces. A transfer that breaks goes on, as long as each try gains."""
    while start < stop:
        before = start
        try:
            for piece in _request_range(repository, name, revision, start, stop):
                start += len(piece)
                yield piece
        except Exception as error:  # the client raises its own, its HTTP library's and the system's
            if start == before:
                raise cannot_fetch(repository, error) from error
        if start == before:
            raise cannot_fetch(repository, f"its {name} is cut short")


def _request_range(repository: str, name: str, revision: str, start: int, stop: int) -> Iterator[bytes]:
    from huggingface_hub import constants, hf_hub_url
    from huggingface_hub.utils import (  # type: ignore[attr-defined]
        build_hf_headers,
        hf_raise_for_status,
        http_stream_backoff,
    )

    configure_hub()
    # A range counts the bytes as sent, so they must not be compressed.
    headers = build_hf_headers(headers=HEADERS | {"range": f"bytes={start}-{stop - 1}", "accept-encoding": "identity"})
    with http_stream_backoff(
        "GET",
        hf_hub_url(repository, name, revision=revision),
        headers=headers,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        max_retries=_RETRIES,
    ) as response:
        hf_raise_for_status(response)
        position = start if response.status_code == 206 else 0  # a mirror may ignore the range, and send it all
        for piece in response.iter_bytes():
            yield piece[max(start - position, 0) : stop - position]
            position += len(piece)
            if position >= stop:
                return
