"""The Hugging Face client, which every model download goes through."""


def stop_hub_telemetry() -> None:
    """Call before any download. The client reads its variable only at import, which the host may have done."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
