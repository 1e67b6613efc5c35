import importlib.util
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def shared():
    """The folder of research data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the research data in ../shared")
    return folder


@pytest.fixture(scope="session")
def spacy_model():
    """The folder of spaCy's English model, which tests never fetch."""
    spec = importlib.util.find_spec("en_core_web_sm")
    if spec is None:
        pytest.skip("needs spaCy's model: python -m spacy download en_core_web_sm")
    return Path(spec.origin).parent
