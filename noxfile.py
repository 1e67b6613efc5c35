"""`python -m nox` lints, type-checks and tests. Arguments after `--` go to pytest."""

import nox

nox.needs_version = ">=2025.2.9"


# One environment for every check, kept between runs, because torch is slow to install.
@nox.session(reuse_venv=True)
def check(session: nox.Session) -> None:
    """Run ruff, mypy and pytest."""
    # nox expands the group itself: `pip install --group` needs pip 25.1.
    tools = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "dev")
    session.install("--no-compile", "--editable", ".[cpu,qdrant,ray,llm,eval,demo]", *tools)
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("pytest", *session.posargs)
