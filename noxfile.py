"""`python -m nox` lints, type-checks and tests. Arguments after `--` go to pytest.

`python -m nox -s installs` does the main job on a plain install, and then on the lowest allowed versions.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.needs_version = ">=2025.2.9"


# One environment for every check, kept between runs, because torch is slow to install.
@nox.session(reuse_venv=True)
def check(session: nox.Session) -> None:
    """Run ruff, import-linter, mypy and pytest."""
    # nox expands the group itself: `pip install --group` needs pip 25.1.
    tools = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "dev")
    session.install("--no-compile", "--editable", ".[cpu,qdrant,ray,llm,eval,jxl,demo]", *tools)
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")
    session.run("mypy")
    session.run("pytest", *session.posargs)


@nox.session(default=False, reuse_venv=False)
def installs(session: nox.Session) -> None:
    """Do the main job with no extras, and again with the dependencies and FAISS at their floors."""
    session.install("--no-compile", ".")
    _do_main_job(session)

    project = nox.project.load_toml("pyproject.toml")["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["cpu"]
    # torch stays: its floor would be a second download of 3 GB, and on a CPU the default model does not use it.
    floors = [each.replace(">=", "==", 1) for each in requirements if not each.startswith("torch>=")]
    session.install("--no-compile", *floors)
    _do_main_job(session)


def _do_main_job(session: nox.Session) -> None:
    script = Path("tests/main_job.py").absolute()
    with TemporaryDirectory() as folder, session.chdir(folder):
        # Only for its photos, so it is kept out of the environment.
        session.install("--no-compile", "--no-deps", "--target", "samples", "scikit-image")
        # A new cache, so that these versions build the graphs.
        env = {"VOCABFREE_CACHE": str(Path(folder, "cache"))}
        session.run("python", "-P", script, "samples/skimage/data", env=env)
