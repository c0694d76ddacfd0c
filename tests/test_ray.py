"""Builds on a real Ray cluster. Ray reaches outside, so these run only with no network."""

import http.server
import os
import threading
import types

import pytest

import graphetl
import servers
from servers import download
from support import files_of, numbered_graph, ok, random_graph, run_python, shifts_in

pytestmark = [pytest.mark.extras, pytest.mark.large, pytest.mark.xdist_group("servers on fixed ports")]
SMALL = {"shard_size": "40kB"}


@pytest.fixture(scope="module", autouse=True)
def no_network():
    servers.require_no_network()


@pytest.fixture
def cluster():
    ray = pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    node = {"node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
    head = {"num_cpus": 1, "include_dashboard": False, **node}
    # An exit hook would keep the nodes, and a later test's forked worker would crash as it dropped the hooks.
    cluster = Cluster(initialize_head=True, head_node_args=head, shutdown_at_exit=False)
    try:
        cluster.second = cluster.add_node(num_cpus=2, **node)
        cluster.wait_for_nodes()
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_a_two_node_cluster_writes_the_same_files(project, cluster, s3):
    hops = [4, {"fanout": 3, "where": "edge.id != sample.node"}]
    job = random_graph(project, output=SMALL, e={"attributes": {"id": "string"}}, sampling={"hops": hops})
    for storage, out in (("inline", job.folder / "ray"), ("shared", s3("ray"))):
        job.dataset(features=storage)
        ok("build", "--schema", job.schema_file, "--out", out, "--features", storage, "--ray", cluster.address)
        assert (files_of(out) if storage == "inline" else download(out)) == files_of(job.out)
    job.write(samples="node,label,fold\n" + "n1,1,train\n" * 5).schema(output={"max_sample_size": 10})
    assert "the limit is 10 B" in job.error("--ray", cluster.address)


def test_a_node_dies_midway(project, cluster):
    job, killed = random_graph(project, nodes=3000, edges=30_000, output={"shard_size": "15kB"}), []

    def kill(done, total):
        if done > total / 3 and not killed:
            cluster.remove_node(cluster.second, allow_graceful=False)
            killed.append(sum(1 for _ in job.folder.glob("ray/*/*/*.json")))

    result = graphetl.build(job.schema_file, job.folder / "ray", ray=cluster.address, progress=kill)
    assert killed[0] < result.shards
    job.dataset()
    assert files_of(job.folder / "ray") == files_of(job.out)


def test_a_worker_with_another_version_is_refused(project, cluster, monkeypatch):
    monkeypatch.setattr(graphetl, "__version__", "9.9.9")
    assert "and this machine has 9.9.9" in project.error("--ray", cluster.address)


def test_a_task_that_meets_an_os_error_is_tried_again(project, cluster, monkeypatch):
    from graphetl.building import cluster as runner

    marker, real = str(project.folder / "failed once"), runner.write_task

    def fail_once(*arguments):
        if not os.path.exists(marker):
            os.mkdir(marker)
            raise OSError("Stale file handle")
        return real(*arguments)

    real = types.FunctionType(real.__code__, real.__globals__, "write_task")  # so that it travels by value
    monkeypatch.setattr(runner, "write_task", fail_once)
    assert shifts_in(numbered_graph(project).dataset(ray=cluster.address)) == {0}
    assert os.path.exists(marker)


def test_a_local_cluster_asks_nothing_outside(project):
    """Every HTTP request of Ray's goes to a proxy on loopback, which notes it and passes nothing on."""
    pytest.importorskip("ray")
    asked = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            asked.append(self.raw_requestline)
            return False

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        environment |= dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{proxy.server_port}")
        environment |= {"no_proxy": "127.0.0.1,localhost", "HOME": str(project.folder)}  # a home with no file for Ray
        command = ["build", "--schema", project.schema_file, "--out", project.out, "--ray", "local"]
        run_python("-m", "graphetl", *command, env=environment)
        proxy.shutdown()
    assert (asked, len(graphetl.Dataset(project.out))) == ([], 1)


FORK_AFTER_RAY = """
import gc, multiprocessing, sys, graphetl
gc.disable()  # so that Ray's garbage is still there at the fork
graphetl.build(sys.argv[1], sys.argv[2], ray="local")
child = multiprocessing.get_context("fork").Process(target=gc.collect)
child.start()
child.join()
print("status", child.exitcode)
"""


def test_a_process_can_fork_after_a_build_on_ray(project):
    pytest.importorskip("ray")
    assert "status 0" in run_python("-c", FORK_AFTER_RAY, project.schema_file, project.out).stdout
