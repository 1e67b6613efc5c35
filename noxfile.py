"""`python -m nox` lints, type-checks and tests. Arguments after `--` go to pytest.

`python -m nox -s installs` does the main job on a plain install, and then on the lowest allowed versions.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.needs_version = ">=2025.2.9"

_MOST_MEGABYTES = 550  # of a plain install, as `du -m` counts them
_KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": None}  # or each of the tests' many processes compiles every library anew


# One environment for every check, kept between runs, because torch is slow to install.
@nox.session(reuse_venv=True)
def check(session: nox.Session) -> None:
    """Run ruff, import-linter, mypy and pytest."""
    # nox expands the group itself: `pip install --group` needs pip 25.1.
    tools = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "dev")
    session.install("--no-compile", "--editable", ".[torch,cpu,qdrant,ray,llm,eval,jxl,demo]", *tools)
    session.env.update(_KEEP_BYTECODE)
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")
    session.run("mypy")
    session.run("pytest", "--numprocesses=2", "--dist=loadfile", *session.posargs)


@nox.session(default=False, reuse_venv=False)
def installs(session: nox.Session) -> None:
    """Do the main job with no extras, and again with the dependencies, FAISS and spaCy at their floors."""
    session.env.update(_KEEP_BYTECODE)
    session.install(".")
    megabytes = int(str(session.run("du", "-sm", session.virtualenv.location, external=True, silent=True)).split()[0])
    # Only a warning, since any dependency's next release can add to it.
    (session.log if megabytes <= _MOST_MEGABYTES else session.warn)(f"{megabytes} MB, of {_MOST_MEGABYTES} at most")
    _do_main_job(session, "--plain")

    project = nox.project.load_toml("pyproject.toml")["project"]
    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["cpu"] + extras["parse"]
    floors = [each.replace(">=", "==", 1) for each in requirements if not each.startswith("vocabfree[")]
    session.install("--no-compile", *floors)
    _do_main_job(session)


def _do_main_job(session: nox.Session, *options: str) -> None:
    script = Path("tests/main_job.py").absolute()
    with TemporaryDirectory() as folder, session.chdir(folder):
        # Only for its photos, so it is kept out of the environment.
        session.install("--no-compile", "--no-deps", "--target", "samples", "scikit-image")
        # New caches, so that these versions fetch the models and build the graphs.
        env = {"VOCABFREE_CACHE": str(Path(folder, "caches/own")), "HF_HUB_CACHE": str(Path(folder, "caches/hub"))}
        session.run("python", "-P", script, "samples/skimage/data", *options, env=env)
