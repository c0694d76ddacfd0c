import os
import re

import pytest
from hypothesis import HealthCheck, settings

import servers
from support import Project

os.environ.setdefault("DGLBACKEND", "pytorch")

settings.register_profile(
    "quick",
    derandomize="GRAPHETL_UNSEEDED" not in os.environ,
    max_examples=int(os.environ.get("GRAPHETL_EXAMPLES", 25)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """A function from a path in the bucket to its URL."""
    with servers.s3_server(tmp_path_factory.mktemp("s3")):
        yield servers.s3_url


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GRAPHETL_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.hookimpl(tryfirst=True)  # before -m selects by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("extras") and re.search("dgl|paddle|pgl", item.name):
            item.add_marker(pytest.mark.older_python)


def pytest_runtest_setup(item):
    if item.get_closest_marker("older_python"):
        for framework in ("dgl", "paddle", "pgl"):
            pytest.importorskip(framework, reason=f"needs {framework}, which needs Python 3.11")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips((yield))


def _no_skips(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"in CI a skip is a failure: {report.longrepr}"
    return report
