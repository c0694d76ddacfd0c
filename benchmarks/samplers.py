"""The sampler alone, on one thread: each method, filter and level against uniform node sampling."""

from pathlib import Path

import numpy as np
import polars as pl
import yaml

from graphetl.building.options import open_job, schema_with, thread_count
from harness import best, report
from shapes import Shape, schema_of

WEIGHTED, TOP = {"method": "weighted", "by": "w"}, {"method": "topk", "by": "w"}
TIMED = {"edge": {"time": "t"}, "samples": {"time": "t"}}
CASES = {
    "uniform": {},
    "with replacement": {"hop": {"replace": True}},
    "weighted": {"hop": WEIGHTED},
    "top-k": {"hop": TOP},
    "timed": TIMED,
    "timed, window": TIMED | {"sampling": {"window": "900d"}},
    "timed, latest k": TIMED | {"hop": {"method": "topk", "by": "t", "descending": True}},
    "timed, weighted": TIMED | {"hop": WEIGHTED},
    "timed, top-k": TIMED | {"hop": TOP},
    "a rule per hop": {"sampling": {"hops": [10, TOP]}},
    "filter on `edge.`": {"hop": {"where": "edge.w < 85 OR edge.rel = 'buy'"}},
    "filter on `neighbor.`": {"hop": {"where": "neighbor.age < 85"}},
    "filter on `sample.`": {"hop": {"where": "edge.w < sample.cap"}},
    "filter on `previous.`": {"sampling": {"hops": [10, {"where": "edge.w < previous.w + 50"}]}},
    "`keep: induced`": {"sampling": {"keep": "induced"}},
    "level link": {"samples": {"level": "link", "root": None, "roots": ["node", "other"]}},
    "level group": {"samples": {"level": "group", "id": "group"}},
}
WITH_A_HUB = ("uniform", "weighted", "top-k", "timed", "timed, latest k", "timed, weighted", "timed, top-k")


def attributes(shape: Shape) -> None:
    shape.with_attributes()


def hub(shape: Shape) -> None:
    """Node 0 gets five million edges, and is a neighbour of every node."""
    extra = pl.DataFrame({"src": np.r_[shape.rng.integers(shape.n, size=5_000_000), np.zeros(shape.n, int)]})
    extra = extra.with_columns(dst=np.r_[np.zeros(5_000_000, int), np.arange(shape.n)])
    shape.tables["edges"] = pl.concat([shape.tables["edges"], extra])
    shape.with_attributes()


def edges_per_second(base: Path, case: dict) -> float:
    schema = yaml.safe_load(base.read_text())
    schema["edges"]["e"] |= case.get("edge", {})
    schema["samples"] = {key: value for key, value in (schema["samples"] | case.get("samples", {})).items() if value}
    schema["sampling"] = {"hops": [case.get("hop", {})] * 2} | case.get("sampling", {})
    (file := base.with_name("case.yaml")).write_text(yaml.safe_dump(schema))
    job = open_job(schema_with(file, None, "shared"), thread_count(None), None)
    parts = [chunk.rows for chunk in job.chunks(np.arange(len(job.samples) // 2), 64)]

    def sample() -> int:
        return sum(len(job.sample(rows, 1 << 40)[0].edges["e"]) for rows in parts)

    return sample() / best(sample)


def samplers() -> None:
    rates = {}
    for name, case in CASES.items():
        rates[name] = edges_per_second(schema_of(attributes), case)
        ratio = rates[name] / rates["uniform"]
        report(name, f"{rates[name] / 1e6:.1f} M edges/s, {ratio:.2f}x", "0.5x", ratio >= 0.5)
    for name in WITH_A_HUB:
        ratio = edges_per_second(schema_of(hub), CASES[name]) / rates[name]
        report(f"{name}, with a hub of 5 M edges", f"{ratio:.2f}x its rate without", "0.5x", ratio >= 0.5)
