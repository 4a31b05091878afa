"""Binds a recorded tensor operation to its buffers, in the form with the lowest call overhead."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

Kernel = Callable[[], Any]
MAX_NUMPY_SIZE = 2048  # up to this many elements, call overhead dominates, and numpy's is a fifth of torch's


def _make_ufunc_binder(function: np.ufunc) -> Callable[..., list[Kernel]]:
    return lambda out, *args: [partial(function, *args, out)]


def _bind_relu_backward(out: np.ndarray, grad: np.ndarray, value: np.ndarray, threshold: Any) -> list[Kernel]:
    return [partial(np.greater, value, threshold, out), partial(np.multiply, out, grad, out)]


def _bind_sigmoid_backward(out: np.ndarray, grad: np.ndarray, value: np.ndarray) -> list[Kernel]:
    square, derivative = partial(np.multiply, value, value, out), partial(np.subtract, value, out, out)
    return [square, derivative, partial(np.multiply, out, grad, out)]


# Each takes the output, then the operation's arguments. For an in-place operation, the output is the first argument.
_NUMPY_BINDERS: dict[str, Callable[..., list[Kernel]]] = {
    "add": _make_ufunc_binder(np.add),
    "sub": _make_ufunc_binder(np.subtract),
    "mul": _make_ufunc_binder(np.multiply),
    "div": _make_ufunc_binder(np.divide),
    "tanh": _make_ufunc_binder(np.tanh),
    "sigmoid": _make_ufunc_binder(expit),
    "relu": lambda out, a: [partial(np.maximum, a, np.zeros((), a.dtype), out=out)],
    "mm": lambda out, a, b: [partial(a.dot, b, out)],
    "sum": lambda out, a, axes=None, keep=False: [partial(np.add.reduce, a, axes and tuple(axes), None, out, keep)],
    "cat": lambda out, parts, axis=0: [partial(np.concatenate, parts, axis, out)],
    "index_select": lambda out, a, axis, rows: [partial(a.take, rows, axis, out, "clip")],
    "threshold_backward": _bind_relu_backward,
    "sigmoid_backward": _bind_sigmoid_backward,
}


def _is_small(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_small, value))
    return not isinstance(value, Tensor) or value.numel() <= MAX_NUMPY_SIZE


def _to_numpy(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_numpy(item) for item in value]
    return value.numpy() if isinstance(value, Tensor) else value


def _find_out_variant(op: Any) -> tuple[Any, list[str]] | None:
    """Return the `out=` overload of `op` and the names of its output arguments, or None."""
    signature = [(argument.name, argument.type) for argument in op._schema.arguments]
    for overload in (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads()):
        arguments = overload._schema.arguments
        output_names = [argument.name for argument in arguments if argument.is_out]
        input_signature = [(argument.name, argument.type) for argument in arguments if not argument.is_out]
        if output_names and input_signature == signature and torch.Tag.generated not in overload.tags:
            return overload, output_names
    return None


def _get_native_binding(op: Any) -> Callable[..., Any]:
    """Return torch's native binding of `op`, which has half the call overhead of the operator object."""
    name = op.overloadpacket.__name__
    return getattr(Tensor if name.endswith("_") and name[0] != "_" else torch, name, op)


def bind_kernels(op: Any, args: list[Any], kwargs: dict[str, Any], results: list[Tensor]) -> list[Kernel]:
    """Return kernels that replay `op` and write into `results`, or operate in place if `results` is empty."""
    name = op.overloadpacket.__name__
    if name == "_foreach_add_":
        return [
            kernel
            for operand in args[0]
            for kernel in bind_kernels(torch.ops.aten.add_.Scalar, [operand, args[1]], kwargs, [])
        ]
    out = results[0] if results else args[0]
    numpy_binder = _NUMPY_BINDERS.get(name.removesuffix("_"))
    prefers_numpy = numpy_binder and _is_small(out) and (name == "index_select" or _is_small(args))
    # Torch's BLAS is three times slower on so few columns.
    prefers_numpy = prefers_numpy or (name == "mm" and out.shape[1] < 8)
    if numpy_binder and prefers_numpy and not kwargs and out.is_contiguous():
        return numpy_binder(_to_numpy(out), *_to_numpy(args))
    if not results:
        return [partial(_get_native_binding(op), *args, **kwargs)]
    if name in ("clone", "_to_copy"):
        return [partial(out.copy_, args[0])]
    if name in ("zeros", "zeros_like", "new_zeros"):
        return [out.zero_]
    if name == "_embedding_bag_forward_only":  # its other results are used only in a backward pass
        return [lambda: out.copy_(torch.embedding_bag(*args)[0])]
    if (variant := _find_out_variant(op)) and len(variant[1]) == len(results):
        return [partial(variant[0], *args, **kwargs, **dict(zip(variant[1], results, strict=True)))]

    def compute_and_copy() -> None:
        outputs = op(*args, **kwargs)
        tensors = [outputs] if isinstance(outputs, Tensor) else [tensor for tensor in outputs if tensor is not None]
        for result, tensor in zip(results, tensors, strict=True):
            result.copy_(tensor)

    return [compute_and_copy]
