"""The command that adds an extra to this installation. The package is not on PyPI, so its name alone will not do."""

import json
import os
import re
import shlex
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse

_CHECKOUT = Path(__file__).resolve().parents[2]  # if this file runs from one


def python_command() -> str:
    """This interpreter, which need not be the `python` on the user's path."""
    return _quoted(sys.executable)


def install_command(extra: str) -> str:
    distribution = next(iter(metadata.distributions(name="vocabfree")), None)
    if distribution is None or (_CHECKOUT / "sdk" / "vocabfree").is_dir():
        arguments = ["-e", _local(_CHECKOUT, extra)]
    else:
        arguments = _from_origin(distribution, extra) or _requirements(distribution, extra)
    # An environment that uv made has no pip.
    is_uv = distribution is not None and (distribution.read_text("INSTALLER") or "").strip() == "uv"
    installer = f"uv pip install --python {python_command()}" if is_uv else f"{python_command()} -m pip install"
    return " ".join([installer, *map(_quoted, arguments)])


def _from_origin(distribution: metadata.Distribution, extra: str) -> list[str]:
    """The folder, wheel or commit that the installer recorded (PEP 610), unless it is gone."""
    from urllib.request import url2pathname  # slow to import

    if not (origin := json.loads(distribution.read_text("direct_url.json") or "{}")):
        return []
    url, vcs = origin["url"], origin.get("vcs_info")
    if not url.startswith("file:"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
        folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        return [f"vocabfree[{extra}] @ {url}{folder}"]
    path = Path(url2pathname(urlparse(url).path))
    return [_local(path, extra)] if path.exists() and not vcs else []  # pip 23 refuses `name @ git+file:///`


def _requirements(distribution: metadata.Distribution, extra: str) -> list[str]:
    marked = (each.partition(";") for each in distribution.requires or [])
    return [wanted.strip() for wanted, _, marker in marked if re.search(f"extra == ['\"]{extra}['\"]", marker)]


def _local(path: Path, extra: str) -> str:
    return f"{'.' if path == Path.cwd() else path}[{extra}]"


def _quoted(word: str) -> str:
    """In double quotes where they will do, since every shell reads those."""
    if os.name != "nt" and re.search(r'[$`"\\!]', word):
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w./\\:-]+", word) else f'"{word}"'
