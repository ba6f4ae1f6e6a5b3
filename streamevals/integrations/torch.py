"""Ranks, and metrics as modules. Tensors need nothing from here: `update` takes them."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sized
from importlib.util import find_spec
from typing import Any, Self, TypeVar, cast

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.errors import InputError
from streamevals.integrations.extras import needing
from streamevals.integrations.shards import check_shardable, merged
from streamevals.results.confusion import Confusion

with needing("torch"):
    import torch
    from torch import Tensor, distributed
    from torch.utils.data import DistributedSampler

# Lightning logs only subclasses of torchmetrics' Metric. All else here works without it.
if find_spec("torchmetrics"):
    from torchmetrics import Metric
else:
    Metric = torch.nn.Module

Local = TypeVar("Local", bound=Accumulator[Any])
_ALL_RANKS = -1


def _rank_and_size(group: Any) -> tuple[int, int]:
    """A process outside the group is alone."""
    if distributed.is_available() and distributed.is_initialized():
        rank = distributed.get_rank(group)
        if rank >= 0:
            return rank, distributed.get_world_size(group)
    return 0, 1


def all_reduce(accumulator: Local, group: Any = None) -> Local:
    """A new accumulator with the rows of every rank, the same on each. All ranks must call it.

    `accumulator` stays as it is. Outside a process group, the result is a copy of it.
    """
    check_shardable(accumulator, "all_reduce")
    _, size = _rank_and_size(group)
    if size == 1:
        return accumulator.copy()
    states = [b""] * size
    distributed.all_gather_object(states, accumulator.to_bytes(), group)
    # In the order of the ranks, so that float sums agree to the last bit on all of them.
    return cast(Local, merged(accumulator, states))


class UnpaddedSampler(DistributedSampler):  # type: ignore[misc]
    """Gives each row to exactly one rank, in order. For evaluation: ranks may get unequal shares.

    It is a DistributedSampler because Lightning splits any other sampler among the ranks again.
    """

    def __init__(self, dataset: Sized, group: Any = None) -> None:
        super().__init__(dataset, num_replicas=1, rank=0, shuffle=False)
        self.group = group

    def _rows(self) -> range:
        # Asked at each use, since a loader may be made before a trainer starts the ranks.
        rank, size = _rank_and_size(self.group)
        return range(rank, len(self.dataset), size)

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows())

    def __len__(self) -> int:
        return len(self._rows())


class TorchMetric(Metric):  # type: ignore[misc]
    """An accumulator as one of torchmetrics' metrics. Predictions come first, as they do there.

    Its value is the metric `name`. A bundle with no `name` gives a dict of all its metrics, with
    `prefix` before each key, and goes to Lightning's `log_dict`.
    """

    is_differentiable = False

    def __init__(
        self,
        accumulator: Accumulator[Any],
        name: str | None = None,
        *,
        prefix: str = "",
        process_group: Any = None,
        sync_on_compute: bool = True,
    ) -> None:
        with needing("torch"):
            import torchmetrics  # noqa: F401

        # With torchmetrics' cache, a rank with no new rows would leave the others waiting.
        super().__init__(
            process_group=process_group, sync_on_compute=sync_on_compute, compute_with_cache=False
        )
        self.accumulator = options.template(accumulator, "TorchMetric")
        self.name, self.prefix = name, prefix
        self._saves_rows = self._order_is_checked = False
        self._total: Accumulator[Any] | None = None
        self._total_source: tuple[int, bytes] | None = None
        names = list(accumulator.config.metrics)
        result = _result(self.accumulator)
        if name is not None and (name not in names or isinstance(result, Confusion)):
            options.check_readable(accumulator.kind, result, name)
        is_dict = name is None and isinstance(result, Mapping)
        self._entries = torch.nn.ModuleList(_Entry(self, each) for each in names if is_dict)

    def update(
        self, *pair: Any, preds: Any = None, target: Any = None, weight: Any = None, **columns: Any
    ) -> None:
        """Add a batch, as `(preds, target)` or by name. `columns` are a Grouped's by and time."""
        self._add(self.accumulator, pair, preds, target, weight, columns)

    def forward(
        self, *pair: Any, preds: Any = None, target: Any = None, weight: Any = None, **columns: Any
    ) -> Tensor | dict[str, Tensor]:
        """Add a batch as `update` does, and give the value of that batch alone."""
        batch = self.accumulator.blank()
        self._add(batch, pair, preds, target, weight, columns)
        self.accumulator.merge(batch)
        self._update_count += 1
        value = self._value(batch)
        self._forward_cache = value  # where Lightning finds the value of a step
        for entry in self._entries:
            entry._forward_cache = value[self.prefix + entry.name]
        return value

    def _add(
        self,
        into: Accumulator[Any],
        pair: tuple[Any, ...],
        preds: Any,
        target: Any,
        weight: Any,
        columns: dict[str, Any],
    ) -> None:
        if self._is_synced:
            raise InputError("Rows added while synced would be lost. Call unsync() first.")
        if len(pair) == 2 and preds is None and target is None:
            preds, target = pair
            self._check_order(preds, target, weight, columns)
        elif pair or preds is None or target is None:
            raise InputError("Pass (preds, target), or preds= and target=. The rest go by name.")
        into.update(target, preds, weight, **columns)

    def _check_order(self, preds: Any, target: Any, weight: Any, columns: dict[str, Any]) -> None:
        """Accumulators take the labels first. So go by position only where a swap is refused."""
        if self._order_is_checked:
            return

        def rows_of(y_true: Any, y_pred: Any) -> int | None:
            trial = self.accumulator.blank()
            try:
                trial.update(y_true, y_pred, weight, **columns)
            except InputError:
                return None
            return trial.n

        as_given, swapped = rows_of(target, preds), rows_of(preds, target)
        if swapped is None:
            self._order_is_checked = bool(as_given)
        elif as_given is None:
            raise InputError("The labels seem to come first. TorchMetric takes (preds, target).")
        elif as_given or swapped:  # an empty batch shows nothing
            raise InputError(
                "Either of the two could be the labels, and a swap would go unnoticed. "
                "Name them: metric(preds=..., target=...)."
            )

    def compute(self) -> Tensor | dict[str, Tensor]:
        """The value of all ranks' rows since the last reset. All ranks must call it."""
        return self._value(self.accumulator)  # the base class syncs around this call

    def synced(self) -> Accumulator[Any]:
        """A new accumulator with all ranks' rows, for its report. All ranks must call it."""
        if self._is_synced:
            return self.accumulator.copy()
        return self._of_all_ranks(self.process_group)

    def _of_all_ranks(self, group: Any) -> Accumulator[Any]:
        _, size = _rank_and_size(group)
        if size == 1:  # where a Rolling is fine too
            return self.accumulator.copy()
        # `log_dict` syncs for each metric of a bundle. Merge again only if some rank has changed.
        source = id(group), self.accumulator.to_bytes()
        changed = [True] * size
        distributed.all_gather_object(changed, source != self._total_source, group)
        if self._total is None or any(changed):
            self._total, self._total_source = all_reduce(self.accumulator, group), source
        return self._total.copy()

    def _value(self, accumulator: Accumulator[Any]) -> Tensor | dict[str, Tensor]:
        result = _result(accumulator)
        if isinstance(result, Confusion):
            return self._tensor(result.counts)
        if not isinstance(result, Mapping):
            return self._tensor(result)
        if self.name is not None:
            return self._tensor(result[self.name])
        return {self.prefix + each.name: self._tensor(result[each.name]) for each in self._entries}

    def _tensor(self, value: Any) -> Tensor:
        dtype = torch.float32 if self.device.type == "mps" else torch.float64  # it has no float64
        return torch.tensor(value, dtype=dtype, device=self.device)

    def items(self) -> list[tuple[str, Metric]]:
        """Each metric of a bundle under its key, which is what `log_dict` asks for."""
        if not self._entries:
            raise InputError("This TorchMetric has one value. Log it with self.log(name, metric).")
        return [(self.prefix + entry.name, entry) for entry in self._entries]

    def reset(self) -> None:
        super().reset()
        self.accumulator.reset()
        self._total = self._total_source = None
        for entry in self._entries:
            entry._forward_cache = None

    def clone(self, prefix: str | None = None) -> Self:
        twin = copy.deepcopy(self)
        twin.prefix = self.prefix if prefix is None else prefix
        return twin

    def merge_state(self, incoming_state: Self) -> None:
        self.accumulator.merge(incoming_state.accumulator)

    @property
    def update_called(self) -> bool:
        return bool(self._update_count or self.accumulator.n)

    def _sync_dist(self, dist_sync_fn: Any = None, process_group: Any = None) -> None:
        total = self._of_all_ranks(process_group or self.process_group)
        self._cache = {"accumulator": self.accumulator}  # which `unsync` puts back
        self.accumulator = total

    def persistent(self, mode: bool = False) -> None:
        """Whether `state_dict` holds the rows. As in torchmetrics, by default it does not."""
        self._saves_rows = mode

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, *_: Any) -> None:
        if self._saves_rows:
            # Tensors, so that safetensors and torch.load(weights_only=True) take them.
            state = bytearray(self.accumulator.to_bytes())
            rank, size = _rank_and_size(self.process_group)
            is_whole = self._is_synced or size == 1
            destination[prefix + "rows"] = torch.frombuffer(state, dtype=torch.uint8).clone()
            destination[prefix + "rank"] = torch.tensor(_ALL_RANKS if is_whole else rank)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        if prefix + "rows" in state_dict:
            state = state_dict.pop(prefix + "rows").cpu().numpy().tobytes()
            self._restore(merged(self.accumulator, [state]), int(state_dict.pop(prefix + "rank")))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _restore(self, saved: Accumulator[Any], saved_by: int) -> None:
        """Every rank may load the same checkpoint, and only one of them must count its rows."""
        rank, size = _rank_and_size(self.process_group)
        is_owner = size == 1 or rank == (0 if saved_by == _ALL_RANKS else saved_by)
        if not is_owner and saved_by != _ALL_RANKS and saved.n:
            warnings.warn(
                f"The checkpoint has only rank {saved_by}'s rows, so rank {rank} starts with none. "
                "To save all ranks' rows, call state_dict() inside the metric's sync_context().",
                stacklevel=2,
            )
        self.reset()
        self.accumulator = saved if is_owner else saved.blank()

    def __repr__(self) -> str:
        return f"TorchMetric({self.accumulator!r}, name={self.name!r})"


class _Entry(Metric):  # type: ignore[misc]
    """One value of a bundle. Lightning logs only submodules that compute a single number."""

    def __init__(self, bundle: TorchMetric, name: str) -> None:
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        self.name = name
        self._bundle: TorchMetric
        object.__setattr__(self, "_bundle", bundle)  # a plain assignment would make it a submodule

    def update(self, *_: Any, **__: Any) -> None:
        raise InputError(f"Update the TorchMetric that {self.name} is a part of.")

    def compute(self) -> Tensor:
        bundle = self._bundle
        rows = bundle.synced() if bundle.sync_on_compute else bundle.accumulator
        return bundle._tensor(_result(rows)[self.name])

    def reset(self) -> None:
        self._bundle.reset()

    @property
    def update_called(self) -> bool:
        return self._bundle.update_called


def _result(accumulator: Accumulator[Any]) -> Any:
    """Of all the rows, whatever their groups."""
    if isinstance(accumulator, Rolling):
        accumulator = accumulator.window()
    return (accumulator.total() if isinstance(accumulator, Grouped) else accumulator).result()
