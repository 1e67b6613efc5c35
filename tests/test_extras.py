"""What a plain install says about what it lacks."""

import json
import shlex
import sys
from importlib import metadata

import pytest

from vocabfree import Caption, MissingDependencyError, installation
from vocabfree.captions.parse import parse_names
from vocabfree.captions.read import read_captions
from vocabfree.captions.write import write_captions
from vocabfree.models.checkpoint import DEFAULT, locate
from vocabfree.models.load import best_device, load_encoder

METADATA = """Name: vocabfree
Requires-Dist: numpy>=2
Requires-Dist: torch>=2.6; extra == 'torch'
Requires-Dist: faiss-gpu; extra == 'gpu'
"""


@pytest.fixture
def plain(monkeypatch):
    for module in ("torch", "open_clip", "spacy", "pyarrow"):
        monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.parametrize(
    ("extra", "call"),
    [
        ("torch", lambda: load_encoder(DEFAULT.name, "cuda:7")),
        ("torch", lambda: locate("someone/never-fetched")),
        ("torch", lambda: locate("ViT-L-14:openai")),
        ("parse", lambda: parse_names(["a dog"])),
        ("parquet", lambda: list(read_captions("captions.parquet"))),
        ("parquet", lambda: write_captions("captions.parquet", [(Caption(text="a dog"), "default")])),
    ],
)
def test_a_missing_extra_gives_its_command(plain, extra, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MissingDependencyError, match=rf'pip install .*\[{extra}\]"$'):
        call()
    assert not any(tmp_path.iterdir())


def test_the_default_is_found_by_open_clips_name(plain):
    assert locate("ViT-B-16-SigLIP2:webli") is DEFAULT


def test_a_machine_with_a_gpu_is_told_once(plain, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert [best_device.__wrapped__() for _ in range(2)] == ["cpu", "cpu"]  # as in two processes
    assert ["[torch]" in message for message in caplog.messages] == [True]


@pytest.fixture
def installed(monkeypatch, tmp_path):
    """From what an installer recorded to the words of the command."""
    monkeypatch.setattr(installation, "_CHECKOUT", tmp_path)
    monkeypatch.setattr(metadata, "distributions", lambda name: [metadata.Distribution.at(tmp_path)])

    def command(origin, installer="pip"):
        for name, text in {"METADATA": METADATA, "INSTALLER": installer, "direct_url.json": json.dumps(origin)}.items():
            (tmp_path / name).write_text(text)
        return shlex.split(installation.install_command("torch"))

    return command


@pytest.mark.parametrize("name", ["my checkout", "it's $HOME", "vocabfree-0.1.0-py3-none-any.whl"])
def test_the_command_names_the_folder_or_wheel_while_that_exists(installed, tmp_path, name):
    origin = {"url": (tmp_path / name).as_uri()}
    assert installed(origin) == [sys.executable, "-m", "pip", "install", "torch>=2.6"]
    (tmp_path / name).touch()
    assert installed(origin)[4:] == [f"{tmp_path / name}[torch]"]


def test_for_a_commit_of_a_local_repository_the_command_names_the_requirements(installed, tmp_path):
    assert installed({"url": tmp_path.as_uri(), "vcs_info": {"vcs": "git", "commit_id": "abc"}})[4:] == ["torch>=2.6"]


def test_the_command_keeps_the_commit_and_the_installer(installed):
    origin = {"url": "https://git.example/vocabfree", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    wanted = "vocabfree[torch] @ git+https://git.example/vocabfree@abc"
    assert installed(origin, "uv\n") == ["uv", "pip", "install", "--python", sys.executable, wanted]
