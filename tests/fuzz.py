"""Damaged bytes give an error: never a crash, a hang, or a read outside the buffer.

Run it with Numba's bounds checks on, and a cache of its own, since cached kernels were compiled without them:

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python tests/fuzz.py 2000                  # seeded
    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python tests/fuzz.py -max_total_time=60    # with atheris
"""

import contextlib
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

if __name__ == "__main__" and not sys.argv[1].isdecimal():
    import atheris

    import graphetl.arrays.kernels  # Numba cannot compile instrumented code, so the kernels are imported first
    import graphetl.wire.read_kernels

    with atheris.instrument_imports(include=["graphetl"]):
        import graphetl.loading.collate

import graphetl

outcomes = Counter()


def damaged(content, edits):
    """Each four bytes of `edits` choose a place, an operation and a byte."""
    content = bytearray(content)
    for high, low, operation, byte in zip(*[iter(edits[:64])] * 4, strict=False):
        at = (high << 8 | low) % (len(content) + 1)
        options = [
            (1, [byte]),
            (1, [byte & 7]),
            (1, [byte]),
            (0, [byte]),
            (1, []),
            (9, [255] * 8 + [byte]),
            (1, [byte & 3]),
            (1 << 20, []),
        ]
        removed, added = options[operation % len(options)]
        content[at : at + removed] = added
    return bytes(content)


def use(graph):
    for items in (*graph.nodes.values(), *graph.edges.values()):
        assert items.ids is None or len(items.ids) == len(items)
        assert all(len(values) == len(items) for values in items.features.values())
    for edges in graph.edges.values():
        for end, rows in zip((edges.source, edges.target), edges.index, strict=True):
            assert np.array_equal(graph.nodes[end].sample_index[rows], edges.sample_index)
    graph.layers(2)


def attack(folders, data):
    if len(data) < 2:
        return
    folder, edits = folders[data[0] % 2], data[2:]
    files = sorted(folder.glob("*/*"))
    with contextlib.ExitStack() as restore:
        try:
            if data[0] % 8 < 6:
                dataset = DATASETS[data[0] % 2]
                use(graphetl.decode(damaged(dataset[data[1] % 2]["graph_feature"], edits), dataset.schema))
            else:
                file = files[data[1] % len(files)]
                restore.callback(file.write_bytes, content := file.read_bytes())
                file.write_bytes(damaged(content, edits))
                for batch in graphetl.Loader(graphetl.Dataset(folder), workers=0):
                    use(batch.graph)
            outcomes["read"] += 1
        except graphetl.GraphETLError:
            outcomes["refused"] += 1


if __name__ == "__main__":
    SOURCE = Path(__file__).parent / "format_1"
    DATASETS = [graphetl.Dataset(SOURCE / name) for name in ("inline", "shared")]
    with tempfile.TemporaryDirectory() as scratch:
        copies = [shutil.copytree(SOURCE / name, Path(scratch, name)) for name in ("inline", "shared")]
        if sys.argv[1].isdecimal():
            rng = random.Random(0)
            for _ in range(int(sys.argv[1])):
                attack(copies, rng.randbytes(2 + 4 * rng.randint(1, 3)))
            print(outcomes["read"], outcomes["refused"])
        else:
            atheris.Setup(sys.argv, lambda data: attack(copies, data))
            atheris.Fuzz()
