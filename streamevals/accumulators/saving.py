"""Saving and loading, for anything that can give its state as a tree."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from threading import Lock
from typing import Any, ClassVar, Self
from weakref import ref

from streamevals.errors import InputError, StateError
from streamevals.metrics.custom import CustomMetric
from streamevals.state.envelope import damage_as_state_error, pack, unpack
from streamevals.state.files import FilePath, read_state, write_atomically

_KINDS: dict[str, type["Saveable"]] = {}
# While a state is opened: the user's own metrics, whose functions it does not hold.
given_metrics: ContextVar[tuple[CustomMetric, ...]] = ContextVar("given_metrics", default=())
_LOCKED: dict[int, ref["Saveable"]] = {}


def _renew_locks() -> None:
    """A thread that held a lock does not live on in a forked child, so it would never let go."""
    for weak in list(_LOCKED.values()):
        if (owner := weak()) is not None:
            owner._lock = owner._new_lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)


class Saveable(ABC):
    kind: ClassVar[str]  # its name in saved states
    _saved_attributes: ClassVar[frozenset[str]]  # those that only `to_state` can carry
    _new_lock: ClassVar[Any] = staticmethod(Lock)

    def __init_subclass__(cls, saved: bool = False) -> None:
        super().__init_subclass__()
        if saved:
            cls.kind = cls.__name__
            _KINDS[cls.kind] = cls

    def _make_lock(self) -> None:
        self._lock = self._new_lock()
        # A WeakValueDictionary's callback is Python code, in which an interrupt would be lost.
        _LOCKED[id(self)] = ref(self, partial(_LOCKED.pop, id(self)))

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """A tree of plain values, arrays and sections, with its "kind"."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: dict[str, Any]) -> Self: ...

    def to_bytes(self) -> bytes:
        """The state, for `streamevals.from_bytes`."""
        return pack({"accumulator": self.to_state()})

    def save(self, path: FilePath) -> None:
        """Write the state atomically, for `streamevals.load`."""
        write_atomically(path, self.to_bytes())

    def _other_attributes(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in self._saved_attributes}

    def __reduce__(self) -> tuple[Any, ...]:
        accumulator: Any = getattr(self, "accumulator", self)  # a joiner holds one
        functions = [custom.function for custom in accumulator.config.custom if custom.function]
        return _unpickled, (type(self), self.to_bytes(), functions), self._other_attributes()


def _unpickled(kind: type, data: bytes, functions: Iterable[Callable[..., Any]] = ()) -> Any:
    loaded = from_bytes(data, metrics=functions)
    loaded.__class__ = kind  # a state names the built-in class, and a pickle may be of a subclass
    return loaded


def kind_of(state: dict[str, Any]) -> Any:
    if state["kind"] not in _KINDS:
        import_module("streamevals.joining.joiner")  # which is loaded only once it is needed
    if state["kind"] not in _KINDS and state["kind"].isidentifier():
        raise from_a_later_release(f"a {state['kind']}")
    return _KINDS[state["kind"]]


def from_a_later_release(unknown: str) -> StateError:
    return StateError(
        f"This state has {unknown}, which this release does not know. "
        "Upgrade streamevals to open it."
    )


def restore(state: dict[str, Any]) -> Any:
    """The object that gave this `to_state()`."""
    with damage_as_state_error():
        return kind_of(state).from_state(state)


def from_bytes(data: bytes, *, metrics: Iterable[Callable[..., Any]] = ()) -> Any:
    """The accumulator or joiner that gave these bytes. Runs no code from them.

    `metrics` gives back the functions of your own metrics, which a state does not hold.
    """
    given = [CustomMetric.of(function) for function in metrics]
    if None in given:
        raise InputError("metrics takes functions that are decorated with @metric.")
    tree, token = unpack(data), given_metrics.set(tuple(filter(None, given)))
    try:
        with damage_as_state_error():
            return restore(tree["accumulator"])
    finally:
        given_metrics.reset(token)


def load(path: FilePath, *, metrics: Iterable[Callable[..., Any]] = ()) -> Any:
    """The accumulator or joiner in a file written by `save`, or by the command line's --save."""
    try:
        return from_bytes(read_state(path), metrics=metrics)
    except StateError as error:
        raise StateError(f"{path}: {error}") from error
