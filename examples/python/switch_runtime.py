"""A program for ONNX Runtime, in which only the import has changed.

python switch_runtime.py MODEL.onnx
"""

import sys

import numpy as np

import ingot as ort  # Was: import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads = 2
session = ort.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])

dtypes = {"tensor(float)": np.float32, "tensor(int64)": np.int64}
feed = {
    each.name: np.ones([size if isinstance(size, int) else 2 for size in each.shape], dtypes[each.type])
    for each in session.get_inputs()
}
for output, array in zip(session.get_outputs(), session.run(None, feed), strict=True):
    print(output.name, output.shape, array.shape)
