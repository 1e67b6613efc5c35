from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers

from vocabfree.papers.pretrained import load_pretrained


def test_a_download_through_transformers_reports_nothing_that_is_installed(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    assert "torch" not in load_pretrained("any", lambda _: build_hf_headers(token=False))["user-agent"]
