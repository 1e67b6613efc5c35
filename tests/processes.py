"""Running Python in a new process."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path


def start(code, *arguments, **environment):
    """The code can import the tests' modules. A variable that is None is unset."""
    path = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    variables = {**os.environ, "PYTHONPATH": path, **environment}
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The JSON on the last line that the process prints."""
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return json.loads(output.splitlines()[-1])


def run(code, *arguments, **environment):
    return finish(start(code, *arguments, **environment))
