"""The check that a `Loader` is not left unsharded by accident under `torch.distributed`."""

import sys


def check_sharding_arguments(rank: int | None, world_size: int | None) -> None:
    """Raise if a process group has several ranks, and the defaults would give all of them the same batches."""
    if rank is not None or world_size == 1:
        return
    distributed = sys.modules.get("torch.distributed")  # a process that has not imported it has no process group
    is_initialized = getattr(distributed, "is_initialized", None)  # missing if torch was built without it
    if distributed is None or is_initialized is None or not is_initialized():
        return
    group_size = distributed.get_world_size()
    if group_size > 1:
        raise ValueError(
            f"torch.distributed has {group_size} ranks, but this Loader has rank=None and world_size={world_size}, "
            "so every rank would get the same batches. To shard the rows, pass rank=torch.distributed.get_rank() and "
            "world_size=torch.distributed.get_world_size(). To give every rank all rows, pass world_size=1"
        )
