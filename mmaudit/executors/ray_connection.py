"""Joining a Ray cluster, or starting a Ray that no other machine can reach or hear from."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import ray
from ray._private import ray_constants

from mmaudit.errors import MmauditError
from mmaudit.parallel import usable_cores

Variables = dict[str, str | None]

_SECONDS_TO_CONNECT = 10


@contextmanager
def connected(address: str | None) -> Iterator[Variables]:
    """Yield the environment variables that workers must put back. A caller's own Ray is kept."""
    address = address or os.environ.get("RAY_ADDRESS")
    if ray.is_initialized():
        yield {}
        return
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Ray takes SIGTERM for good
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(ray.shutdown)
        if address:
            _check_address(address)
            _init(address)
            yield {}
        else:
            with private_ray(stack) as replaced:
                _init("local", num_cpus=usable_cores(), include_dashboard=False)
            yield replaced


@contextmanager
def private_ray(lifetime: ExitStack) -> Iterator[Variables]:
    """A Ray started in this block keeps to loopback. Yields the variables' earlier values.

    Even with its usage statistics off, Ray's head asks the clouds' metadata services where it
    runs. A proxy that refuses, held for the `lifetime` of that Ray, stops those requests.
    """
    refusing = lifetime.enter_context(socket.socket())
    refusing.bind(("127.0.0.1", 0))
    variables = {
        "http_proxy": f"http://127.0.0.1:{refusing.getsockname()[1]}",
        "no_proxy": "127.0.0.1",
        "RAY_USAGE_STATS_ENABLED": "0",
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
    }
    replaced = {name: os.environ.get(name) for name in variables}
    with (
        patch.dict(os.environ, variables),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield replaced


def _check_address(address: str) -> None:
    """Ray itself retries a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "/" in address or not host or not port.isdecimal():
        raise MmauditError(
            f"The Ray address {address} is not HOST:PORT or auto. Run mmaudit on a node of the "
            "cluster, with the address that `ray start --head` printed."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except (OSError, OverflowError) as error:
        raise MmauditError(
            f"No Ray cluster answers at {address} ({error}). Start one with `ray start --head`, "
            "or leave out the address to use this machine alone."
        ) from None


def _init(address: str, **settings: int) -> None:
    try:
        # Workers' output would land on stdout, which is kept for results.
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **settings)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise MmauditError(
            f"Ray ({address}) cannot be used: {error}\nEvery node needs the same Python, Ray and "
            "Ray token as this one."
        ) from None
