"""Another library that works on the stand-in GPU, and exchanges tensors the way PyTorch does."""

import ctypes
from ctypes import c_size_t, c_uint64, c_void_p

import numpy as np

import ingot
from tests.cuda.checks.gpu import Gpu, host

ctypes.pythonapi.PyCapsule_GetPointer.restype = c_void_p
ctypes.pythonapi.PyCapsule_GetPointer.argtypes = [ctypes.py_object, ctypes.c_char_p]


def open_gpu():
    """Its stream does not block, like every stream of PyTorch's but the default one."""
    return Gpu(ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcublasLt.so.13")).__enter__()


def address_in(capsule):
    """A DLManagedTensor starts with the address of its elements."""
    return c_uint64(c_uint64.from_address(ctypes.pythonapi.PyCapsule_GetPointer(capsule, b"dltensor")).value)


def start_reading(gpu, tensor, stream, named_stream):
    """Queues a copy to the host, and lets go of the tensor at once. Gives the array that will be filled."""
    values = np.full(tensor.shape, np.nan, tensor.dtype)
    capsule = tensor.__dlpack__(stream=named_stream)
    gpu.call(
        "cuMemcpyDtoHAsync_v2", host(values), address_in(capsule), c_size_t(values.nbytes), c_uint64(stream)
    )
    return values


class Unfinished:
    """A tensor of zeros, with work in the library's stream that gives it its values."""

    def __init__(self, gpu, values):
        self.gpu, self.values = gpu, values
        self.tensor = ingot.Tensor(np.zeros_like(values)).to("cuda")
        address = address_in(self.tensor.__dlpack__(stream=-1))
        gpu.call("cuMemcpyHtoDAsync_v2", address, host(values), c_size_t(values.nbytes), gpu.stream)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def export(self, stream, **options):
        if stream != -1:
            event = self.gpu.create("cuEventCreate", 0)
            self.gpu.call("cuEventRecord", event, self.gpu.stream)
            self.gpu.call("cuStreamWaitEvent", c_uint64(stream or 1), event, 0)
        return self.tensor.__dlpack__(stream=-1, **options)


class Current(Unfinished):
    def __dlpack__(self, *, stream=-1, max_version=None):
        return self.export(stream, max_version=max_version)


class Unversioned(Unfinished):
    def __dlpack__(self, stream=-1):
        return self.export(stream)


class WithoutStreams(Unfinished):
    def __dlpack__(self):
        return self.export(-1)
