"""Joining a cluster, or starting one that stays on this machine."""

import os
import secrets
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants

from vocabfree.runtime.process import cpu_threads, once_per_process

_HOME = "USERPROFILE" if os.name == "nt" else "HOME"
FIXED_SIZE = "vocabfree_fixed_size"  # a resource that marks the cluster that `connect` starts, which cannot grow


def connect(address: str | None = None) -> None:
    """Join the cluster at `address` or `RAY_ADDRESS`, or else start one on loopback. Does nothing if Ray is running.

    Ray's usage statistics are off unless `RAY_USAGE_STATS_ENABLED` is set.
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if ray.is_initialized():
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address != "local":
        ray.init(address)
        return
    with kept_to_this_machine() as runtime_env:
        # The extra CPU is for reading and writing, so that the workers can have every core.
        cpus = cpu_threads() + 1
        ray.init("local", num_cpus=cpus, resources={FIXED_SIZE: 1}, include_dashboard=False, runtime_env=runtime_env)


@contextmanager
def kept_to_this_machine() -> Iterator[dict[str, Any]]:
    """Nodes started in this block listen on loopback and call no other host. Yields their jobs' `runtime_env`."""
    runtime_env = {"env_vars": {_HOME: str(Path.home())}}
    settings = {
        "RAY_USAGE_STATS_ENABLED": os.environ.get("RAY_USAGE_STATS_ENABLED", "0"),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this is the switch for loopback
        "PYTHONUSERBASE": site.getuserbase(),
        _HOME: _stand_in_home().name,
    }
    if settings["RAY_USAGE_STATS_ENABLED"] == "0":
        settings["RAY_USAGE_STATS_REPORT_URL"] = ""  # Ray would report that reports are off
    if not os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
        settings["RAY_AUTH_TOKEN"] = secrets.token_hex(32)  # the nodes' home, where Ray keeps one, is not the workers'
    # This process read the loopback switch when it imported Ray.
    with patch.dict(os.environ, settings), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        yield runtime_env


@once_per_process
def _stand_in_home() -> TemporaryDirectory[str]:
    """Even with statistics off, a head node queries three clouds' metadata services unless its home has this file."""
    home = TemporaryDirectory(prefix="vocabfree-ray-")
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
    return home
