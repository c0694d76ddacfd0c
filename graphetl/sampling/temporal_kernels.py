"""The search for a root's references among the edges that have exactly the sample's time."""

from __future__ import annotations

from graphetl.arrays.jit import kernel
from graphetl.arrays.kernels import lower_bound
from graphetl.arrays.types import I32, I64, OutI64


@kernel
def find_root_references(
    indptr: I64,
    sources: I32,
    times: I64,
    offsets: I64,
    nodes: I64,
    stops: I64,
    cutoffs: I64,
    root_keys: I64,
    is_root_source: bool,
    slot_offsets: OutI64,
    slots: OutI64,
) -> int:
    """Write each item's slots at its sample's cutoff whose source, or else whose target, is a root. Return their count.

    `stops` has each item's first slot that is not before the cutoff. `root_keys` are sorted (sample << 32 | node).
    Slots with equal times are in order of source, so the sorted lists are intersected by binary search.
    """
    slot_count = 0
    slot_offsets[0] = 0
    for sample in range(len(cutoffs)):
        base = sample << 32
        roots_start = lower_bound(root_keys, 0, len(root_keys), base)
        roots_stop = lower_bound(root_keys, roots_start, len(root_keys), (sample + 1) << 32)
        for item in range(offsets[sample], offsets[sample + 1]):
            slot = stops[item]
            stop = lower_bound(times, slot, indptr[nodes[item] + 1], cutoffs[sample] + 1)
            root = roots_start
            while slot < stop and slot_count < len(slots):
                key = base + (int(sources[slot]) if is_root_source else nodes[item])
                root = lower_bound(root_keys, root, roots_stop, key)
                if root == roots_stop:
                    break
                if root_keys[root] == key:
                    slots[slot_count] = slot
                    slot_count += 1
                    slot += 1
                elif is_root_source:
                    slot = lower_bound(sources, slot + 1, stop, root_keys[root] - base)
                else:
                    break
            slot_offsets[item + 1] = slot_count
    return slot_count
