import io
import itertools

import numpy as np


def seeds(ingot):
    dtypes = ["?", "u1", ">i2", "<f2", "<f4", ">f8", "<U3", ">U2", "S4"]
    shapes = [(), (5,), (2, 0, 3), (2, 3, 1, 2)]
    versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
    files = []
    for dtype, shape, order in itertools.product(dtypes, shapes, "CF"):
        array = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order)
        np.lib.format.write_array(file := io.BytesIO(), array, next(versions))
        files.append(file.getvalue())
    np.savez(file := io.BytesIO(), x=array)
    return [*files, file.getvalue()]
