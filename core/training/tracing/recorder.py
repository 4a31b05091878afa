"""Record the tensor operations of a step once, then replay them without Python and autograd overhead.

On small problems that overhead is 90% of a step. A replay runs the same operations on the same buffers, so
models and their gradients are still defined only once. The step's control flow must be static.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from core.training.tracing.kernels import bind_kernels

MAX_BYTES = 96 * 2**20  # a trace retains every intermediate result; above this, arithmetic dominates anyway


class UntraceableError(Exception):
    """The step is too large to trace, or has data-dependent shapes."""


def _iter_tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iter_tensors(item)


def _get_storage_addresses(value: Any) -> set[int]:
    return {tensor.untyped_storage().data_ptr() for tensor in _iter_tensors(value) if tensor.numel()}


def _detach_tensors(value: Any) -> Any:
    """Return `value` with each tensor replaced by a detached view that has its current shape."""
    if isinstance(value, list | tuple):
        return [_detach_tensors(item) for item in value]
    return value.data if isinstance(value, Tensor) else value


@dataclass
class _Call:
    op: Any
    args: list[Any]
    kwargs: dict[str, Any]
    results: list[Tensor]  # empty for an in-place operation
    reads: set[int]
    writes: set[int]

    @property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.op.tags


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self.created: dict[int, Tensor] = {}  # these references prevent address reuse
        # Existing tensors that the step modifies, with their prior values.
        self.overwritten: list[tuple[Tensor, Tensor]] = []
        self.allocated_bytes = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # otherwise torch imports its compiler, which takes longer than most runs

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags):
            raise UntraceableError
        schema = op._schema.arguments
        arguments = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
        mutated = [
            arguments.get(parameter.name)
            for parameter in schema
            if parameter.alias_info and parameter.alias_info.is_write
        ]
        for tensor in _iter_tensors(mutated):
            if not _get_storage_addresses(tensor) <= self.created.keys():
                self.overwritten.append((tensor.data, tensor.data.clone()))
        out = op(*args, **kwargs)
        reads = _get_storage_addresses(list(arguments.values()))
        new_addresses = _get_storage_addresses(out) - reads
        if re.match(r"new_|\w+_like\.", op.__name__):  # these read only their argument's shape
            reads = set()
        for tensor in _iter_tensors(out):
            for address in _get_storage_addresses(tensor) & new_addresses:
                self.created[address] = tensor.data
                self.allocated_bytes += tensor.nbytes
        if self.allocated_bytes > MAX_BYTES:
            raise UntraceableError
        # Views of fixed buffers and allocations of empty buffers need no replay.
        if (new_addresses or mutated) and "empty" not in op.__name__:
            results = _detach_tensors(list(_iter_tensors(out))) if new_addresses else []
            detached_kwargs = {name: _detach_tensors(value) for name, value in kwargs.items()}
            self.calls.append(
                _Call(
                    op,
                    _detach_tensors(args),
                    detached_kwargs,
                    results,
                    reads,
                    new_addresses | _get_storage_addresses(mutated),
                )
            )
        return out


def _prune_calls(calls: list[_Call], mutable_addresses: set[int], live_addresses: set[int]) -> list[_Call]:
    """Remove the `calls` whose results are constant or unused."""
    previous_count = -1
    while previous_count != len(mutable_addresses):
        previous_count = len(mutable_addresses)
        for call in calls:
            if call.is_random or call.reads & mutable_addresses:
                mutable_addresses |= call.writes
    live_calls = []
    for call in reversed(calls):
        if call.is_random or call.writes & mutable_addresses & live_addresses:
            live_calls.append(call)
            live_addresses |= call.reads
    return live_calls[::-1]


def record_step[T](step: Callable[[], T], mutable_tensors: Sequence[Tensor]) -> tuple[Callable[[], T], list[Tensor]]:
    """Return a function that replays `step`, and the tensors that change between calls.

    Recording modifies neither those tensors nor the random state. `mutable_tensors` are the ones modified
    outside `step`. Each replay overwrites the result of the previous one.
    """
    recorder, random_state = _Recorder(), torch.get_rng_state()
    # Batch normalisation updates its running statistics without declaring that in its schema.
    recorder.overwritten = [(tensor, tensor.clone()) for tensor in mutable_tensors]
    try:
        with recorder:
            result = step()
    finally:
        torch.set_rng_state(random_state)
        for tensor, before in reversed(recorder.overwritten):
            tensor.copy_(before)
    state_addresses = _get_storage_addresses([tensor for tensor, _ in recorder.overwritten])
    calls = _prune_calls(recorder.calls, set(state_addresses), state_addresses | _get_storage_addresses(result))
    kernels = [kernel for call in calls for kernel in bind_kernels(call.op, call.args, call.kwargs, call.results)]

    def replay_step() -> T:
        for kernel in kernels:
            kernel()
        return result

    return replay_step, list(
        {(mutated.data_ptr(), mutated.shape): mutated for mutated, _ in recorder.overwritten}.values()
    )
