"""A CUDA simulator: tensors report cuda:N, reject what CUDA rejects, and compute on the CPU.

It records tensor placement, copies and GPU use. It does not model real kernels, speed or memory.
It depends on private APIs of torch 2.13 on Linux, and cannot initialize lazy modules.
"""

import ctypes
import math
import os
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pynvml
import simulated_machine as machine
import torch
from torch.utils._pytree import tree_leaves, tree_map

aten, CPU = torch.ops.aten, torch.device("cpu")
INDEXING_OPS = aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default
generators = tuple(torch.Generator() for _ in range(machine.GPU_COUNT))


class GpuUsage:
    """This process's use of the simulated GPUs."""

    def __init__(self):
        self.operations = Counter()
        self.fetched, self.sent = [], []  # element count of each copy to the host, and from the host
        self.touched = set()  # indices of the GPUs on which a context would have been created
        self.largest = 0  # largest element count of any tensor


usage = GpuUsage()


class SimulatedCudaTensor(torch.Tensor):
    """A tensor that is on a private backend for C++ and autograd, and on CUDA for Python."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True
    last_used = torch.device("cuda", 0)

    def __new__(cls, host, device):
        index = device.index or 0
        usage.touched.add(index)
        usage.largest = max(usage.largest, host.numel())
        if not machine.has_free_memory(index):
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device="simgpu:0"
        )
        self.host, self.index = host, index
        cls.last_used = self.device
        return self

    @property
    def device(self):
        return torch.device("cuda", self.index)

    def _set_data(self, value):
        torch._C.TensorBase.data.__set__(self, value)
        self.host = value.host

    data = property(torch.Tensor.detach, _set_data)

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"SimulatedCudaTensor({self.host}, {self.device})"

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = _collect_tensors((args, kwargs))
        _reject_mixed_devices(op, args, tensors)
        device = kwargs.get("device")
        if device is None or device.type == "simgpu":
            device = next(tensor.device for tensor in tensors if tensor.is_cuda)
        if "device" in kwargs:
            kwargs["device"] = CPU
        if torch.Tag.nondeterministic_seeded in op.tags and "generator" in (
            argument.name for argument in op._schema.arguments
        ):
            kwargs["generator"] = kwargs.get("generator") or generators[device.index or 0]
        _record_usage(op, args, device)
        mutated_tensors = (
            {id(getattr(tensor, "host", tensor)): tensor for tensor in tensors} if op._schema.is_mutable else {}
        )
        args, kwargs = tree_map(
            lambda value: value.host if isinstance(value, SimulatedCudaTensor) else value, (args, kwargs)
        )

        def wrap_result(result):
            if not isinstance(result, torch.Tensor):
                return result
            if (owner := mutated_tensors.get(id(result))) is None:
                return result if device == CPU else SimulatedCudaTensor(result, device)
            if owner.shape != result.shape:  # resized in place
                with torch.no_grad():
                    owner.data = SimulatedCudaTensor(result, device)
                    owner.host = result
            return owner

        return tree_map(wrap_result, op(*args, **kwargs))


def _collect_tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def _reject_mixed_devices(op, args, tensors):
    """Raise if `tensors` are on different devices. As in CUDA, CPU scalars and CPU indices are allowed."""
    checked = _collect_tensors((args[0], args[2:])) if op in INDEXING_OPS else tensors
    devices = {tensor.device for tensor in checked if tensor.is_cuda or tensor.ndim}
    if op is not aten.copy_.default and (len(devices) > 1 or (op in INDEXING_OPS and not args[0].is_cuda)):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {op} got {devices}")


def _record_usage(op, args, device):
    usage.operations[op.overloadpacket.__name__] += 1
    if op is aten.copy_.default and args[0].is_cuda != args[1].is_cuda:
        (usage.sent if args[0].is_cuda else usage.fetched).append(args[1].numel())
    elif device == CPU or op is aten._local_scalar_dense.default:
        usage.fetched.append(args[0].numel())


def _make_factory(op):
    def create_tensor(*args, device, **kwargs):
        # C++ has only one private device, so a tensor that it creates like another is placed on the last used GPU.
        return SimulatedCudaTensor(
            op(*args, **kwargs | {"device": CPU}), SimulatedCudaTensor.last_used if device.type == "simgpu" else device
        )

    return create_tensor


def _add_backend():
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("simgpu")
    library = torch.library.Library("aten", "IMPL")
    for op in (aten.empty.memory_format, aten.empty_strided.default):
        for key in ("CUDA", "PrivateUse1"):
            library.impl(op, _make_factory(op), key)
    # A plain "cuda" device needs a device guard, which CPU builds lack: reuse that of the private backend.
    c10 = ctypes.CDLL(Path(torch.__file__).parent / "lib" / "libc10.so")
    guards = (ctypes.c_void_p * 21).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")
    guards[1] = guards[20]
    torch._C._set_only_lift_cpu_tensors(True)
    torch.autograd.set_multithreading_enabled(False)
    torch.__future__.set_swap_module_params_on_conversion(True)
    return library


def _patch_cuda_api():
    initialized = set()
    torch.version.cuda = "13.0"
    vars(torch.cuda).update(
        is_available=lambda: machine.get_driver_version() >= 13000,
        device_count=lambda: machine.GPU_COUNT,
        default_generators=generators,
        _lazy_init=lambda: initialized.add(True),
        is_initialized=lambda: bool(initialized),
        get_arch_list=lambda: ["sm_75", "sm_90", "sm_120"],
        get_device_properties=lambda index: SimpleNamespace(uuid=f"card-{index}", major=9, minor=0, total_memory=2**34),
        mem_get_info=lambda device: (machine.get_reported_free_bytes(device.index), 2**34),
        max_memory_allocated=lambda device: math.inf,  # so that no step is captured as a CUDA graph
        memory_reserved=lambda device=None: 0,
        empty_cache=lambda: None,
        manual_seed_all=lambda seed: [generator.manual_seed(seed) for generator in generators],
    )
    vars(pynvml).update(
        nvmlInit=lambda: None,
        nvmlShutdown=lambda: None,
        nvmlDeviceGetCount=lambda: machine.GPU_COUNT,
        nvmlSystemGetCudaDriverVersion=machine.get_driver_version,
        nvmlDeviceGetHandleByUUID=lambda uuid: int(uuid.rpartition("-")[2]),
        nvmlDeviceGetMemoryInfo=lambda index: SimpleNamespace(free=machine.get_reported_free_bytes(index)),
    )


def _disable_backward_after_fork():
    """Fail backward passes after a fork: with a GPU, autograd starts threads that a forked child does not have."""
    original_run_backward, first_pid = torch.autograd._engine_run_backward, []

    def run_backward(*args, **kwargs):
        first_pid[:] = first_pid or [os.getpid()]
        if first_pid != [os.getpid()]:
            raise RuntimeError("Unable to handle autograd's threading in combination with fork-based multiprocessing.")
        return original_run_backward(*args, **kwargs)

    torch.autograd._engine_run_backward = run_backward


_library = _add_backend()  # the kernels stay registered only while this reference exists
_patch_cuda_api()
_disable_backward_after_fork()
