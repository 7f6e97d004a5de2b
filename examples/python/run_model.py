"""Compiles a model, saves it, loads it again, runs it on made-up inputs and times it.

python run_model.py MODEL.onnx MODEL.ingot
"""

import sys

import ingot

model, artifact = sys.argv[1:]
ingot.compile(model).save(artifact)

executable = ingot.load(artifact)
machine = ingot.VirtualMachine(executable, threads=2)
inputs = executable.sample_inputs()
for name, array in machine.run(inputs).items():
    print(name, array.dtype, array.shape)
print(f"{machine.time(inputs, runs=10).median_ms:.3f} ms")
