"""A real Ray cluster on loopback. Start Ray only through these, or through `use_executor`."""

import os
from contextlib import ExitStack, contextmanager

import pytest

# Read when Ray is imported: drivers keep to loopback too.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@contextmanager
def two_nodes(**resources):
    """A running `ray.cluster_utils.Cluster` whose nodes have one core each."""
    from ray.cluster_utils import Cluster

    from mmaudit.executors.ray_connection import private_ray

    node = {"num_cpus": 1, "object_store_memory": 400 << 20} | resources
    with ExitStack() as stack:
        with private_ray(stack):
            cluster = Cluster(True, head_node_args=node | {"include_dashboard": False})
        stack.callback(cluster.shutdown)
        cluster.add_node(**node)
        yield cluster


@pytest.fixture(scope="session")
def ray_cluster():
    """The address for `--ray-address`. Workers import tasks by name, from mmaudit or tests."""
    with two_nodes() as cluster:
        yield cluster.address
