"""A real Ray cluster of one-core nodes, which talks to nothing but loopback."""

import contextlib
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil

_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


class LoopbackCluster(contextlib.ExitStack):
    def __init__(self, nodes=2):
        super().__init__()
        self.nodes = nodes

    def __enter__(self):
        self.enter_context(mock.patch.dict(os.environ, _LOOPBACK_ONLY))
        from ray.cluster_utils import Cluster

        # Ray's dashboard process asks cloud metadata hosts where it is, even with usage reports off.
        self.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        scratch = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.enter_context(mock.patch.dict(os.environ, RAY_TMPDIR=scratch))
        cluster = Cluster()
        self.callback(cluster.shutdown)
        for _ in range(self.nodes):
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False)
        self.address = cluster.address
        return self

    def kill_a_busy_worker_soon(self):
        def busy():
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if "ray::_on_worker" in " ".join(process.cmdline()):
                        return process

        def kill():
            for _ in range(1200):
                if worker := time.sleep(0.1) or busy():
                    worker.kill()
                    return worker.pid

        return self.enter_context(ThreadPoolExecutor(1)).submit(kill)
