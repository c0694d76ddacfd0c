"""Print the figures of docs/performance.md and benchmarks/README.md, each beside its target.

    python benchmarks/run.py [NAME...]

A name is a section or a single benchmark. With no name, all of them run.
"""

import compileall
import importlib
import os
import subprocess
import sys

from harness import ROOT

# Each section is a module in this folder, and each of its benchmarks is a function there.
SECTIONS = {
    "headline": ["builds", "loaders", "first_epochs"],
    "steps": ["arxiv_steps", "products_steps", "many_types_steps"],
    "survey": ["commands", "python", "shapes", "compiling"],
    "samplers": ["samplers"],
    "scale": ["memory_cap", "dry_run", "every_node", "ten_times", "ray", "kills"],
    "bridge": ["bridge"],
    "training": ["cora", "ppi"],
    "links": ["college_msg", "lastfm", "lastfm_verifying"],
    "relational": ["database_build", "database_loaders"],
    "transactions": ["card_fraud"],
    "racing": ["f1"],
    "live": ["requests", "single_batches", "link_loaders", "opening", "billion_edges"],
}
SECTION_OF = {benchmark: section for section, benchmarks in SECTIONS.items() for benchmark in benchmarks}
BESIDE_A_PEER = {*SECTIONS["steps"], "requests", "single_batches", "link_loaders", "database_loaders"}


def benchmarks_named(names: list[str]) -> list[str]:
    """The benchmarks that these names of sections and benchmarks stand for."""
    known = [*SECTIONS, *(benchmark for benchmark in SECTION_OF if benchmark not in SECTIONS)]
    unknown = [name for name in names if name not in known]
    if unknown:
        raise SystemExit(f"unknown: {', '.join(unknown)}; choose from {', '.join(known)}")
    return [benchmark for name in names for benchmark in SECTIONS.get(name, [name])]


def python_for(benchmark: str) -> str:
    """Those that share a process with a peer run in the peers' environment, so that all have one torch."""
    return os.environ.get("PYG_PYTHON", sys.executable) if benchmark in BESIDE_A_PEER else sys.executable


def main() -> None:
    """Run each benchmark in a process of its own, so that none inherits another's memory."""
    benchmarks = benchmarks_named(sys.argv[1:] or list(SECTIONS))
    if len(benchmarks) > 1 or python_for(benchmarks[0]) != sys.executable:
        exit_codes = [subprocess.call([python_for(benchmark), __file__, benchmark]) for benchmark in benchmarks]
        sys.exit(max(exit_codes))
    compileall.compile_dir(ROOT / "graphetl", quiet=1)  # as pip does; a checkout may have no bytecode
    (benchmark,) = benchmarks
    section = importlib.import_module(SECTION_OF[benchmark])
    getattr(section, benchmark)()


if __name__ == "__main__":
    main()
