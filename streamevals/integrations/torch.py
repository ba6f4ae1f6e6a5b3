"""torch.distributed. Tensors themselves need nothing from here: `update` takes them."""

from typing import Any, TypeVar, cast

from streamevals.accumulators.accumulator import Accumulator
from streamevals.integrations.extras import needing
from streamevals.integrations.shards import check_shardable, merged

Local = TypeVar("Local", bound=Accumulator[Any])


def all_reduce(accumulator: Local, group: Any = None) -> Local:
    """A new accumulator with the rows of every rank, the same on each. All ranks must call it.

    `accumulator` stays as it is. Outside a process group, the result is a copy of it.
    """
    with needing("torch"):
        from torch import distributed

    check_shardable(accumulator, "all_reduce")
    is_distributed = distributed.is_available() and distributed.is_initialized()
    if not is_distributed or distributed.get_rank(group) < 0:
        return accumulator.copy()
    states = [b""] * distributed.get_world_size(group)
    distributed.all_gather_object(states, accumulator.to_bytes(), group)
    # In the order of the ranks, so that float sums agree to the last bit on all of them.
    return cast(Local, merged(accumulator, states))
