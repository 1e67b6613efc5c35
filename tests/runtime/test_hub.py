from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers

from vocabfree.papers.pretrained import load_pretrained
from vocabfree.runtime.hub import configure_hub


def test_a_download_through_transformers_reports_nothing_that_is_installed(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    assert "torch" not in load_pretrained("any", lambda _: build_hf_headers(token=False))["user-agent"]


def test_a_timeout_of_years_is_cut_to_what_a_socket_can_wait(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 300)
    configure_hub()
    assert 3600 < constants.HF_HUB_ETAG_TIMEOUT < 2**31 / 1000
    assert constants.HF_HUB_DOWNLOAD_TIMEOUT == 300
