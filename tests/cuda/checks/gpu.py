import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

import numpy as np

NON_BLOCKING = 1


class CudaError(Exception):
    pass


def host(array):
    return c_void_p(array.ctypes.data)


class Gpu:
    """A context with one stream. Leaving it destroys all that it holds."""

    def __init__(self, driver, cublas):
        self.driver, self.cublas = driver, cublas
        cublas.cublasLtGetStatusString.restype = c_char_p

    def __enter__(self):
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.create("cuDevicePrimaryCtxRetain", 0))
        self.stream = self.create("cuStreamCreate", NON_BLOCKING)
        return self

    def __exit__(self, *_):
        self.call("cuCtxPopCurrent_v2", None)
        self.call("cuDevicePrimaryCtxRelease_v2", 0)

    def call(self, name, *arguments):
        if name.startswith("cublas"):
            if status := getattr(self.cublas, name)(*arguments):
                raise CudaError(f"status {status}: {self.cublas.cublasLtGetStatusString(status).decode()}")
        elif status := getattr(self.driver, name)(*arguments):
            error, text = c_char_p(), c_char_p()
            self.driver.cuGetErrorName(status, byref(error))
            self.driver.cuGetErrorString(status, byref(text))
            raise CudaError(f"{error.value.decode()}: {text.value.decode()}")

    def create(self, name, *arguments):
        """Calls a function whose first argument receives a handle or an address."""
        self.call(name, byref(handle := c_uint64()), *arguments)
        return handle

    def wait(self):
        self.call("cuStreamSynchronize", self.stream)

    def allocate(self, size):
        return self.create("cuMemAlloc_v2", c_size_t(size))

    def upload(self, array):
        array = np.ascontiguousarray(array)
        address = self.allocate(array.nbytes)
        self.call("cuMemcpyHtoDAsync_v2", address, host(array), c_size_t(array.nbytes), self.stream)
        self.wait()
        return address

    def download(self, address, shape, dtype):
        array = np.empty(shape, dtype)
        self.call("cuMemcpyDtoHAsync_v2", host(array), address, c_size_t(array.nbytes), self.stream)
        self.wait()
        return array

    def kernel(self, ptx, name):
        module = self.create("cuModuleLoadDataEx", ptx.encode(), 0, None, None)
        return self.create("cuModuleGetFunction", module, name.encode())

    def launch(self, kernel, *arguments, grid=1, block=32, shared=0):
        """Arrays are uploaded, and Python's integers are 32 bits."""
        values = [self.upload(each) if isinstance(each, np.ndarray) else each for each in arguments]
        values = [ctypes.c_int(each) if isinstance(each, int) else each for each in values]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        extents = [int(size) for each in (grid, block) for size in [*np.atleast_1d(each), 1, 1][:3]]
        self.call("cuLaunchKernel", kernel, *extents, shared, self.stream, pointers, None)

    def compute(self, kernel, shape, dtype, *arguments, **extents):
        """Runs a kernel whose first parameter is its result."""
        result = self.allocate(np.empty(shape, dtype).nbytes)
        self.launch(kernel, result, *arguments, **extents)
        return self.download(result, shape, dtype)
