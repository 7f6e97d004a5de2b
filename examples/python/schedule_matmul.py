"""Schedules a batched product and a ReLU by hand, then checks, times and runs it."""

import numpy as np

import ingot
from ingot import tir

program = tir.parse("""
    func matmul_relu<count>(A: f32[count, 32, 32], B: f32[count, 32, 32], C: f32[count, 32, 32]) {
      temp Y: f32[count, 32, 32]
      block Y(b in count, i in 32, j in 32, reduce k in 32) {
        init Y[b, i, j] = 0
        Y[b, i, j] += A[b, i, k] * B[b, k, j]
      }
      block C(b in count, i in 32, j in 32) {
        C[b, i, j] = max(Y[b, i, j], 0)
      }
    }""")

schedule = tir.Schedule(program)
batch, _, j, k = schedule.loops("Y")
j0, j1 = schedule.split(j, 8)
schedule.reverse_compute_at("C", j0)
schedule.parallel(batch)
schedule.reorder(k, j1)
schedule.vectorize(j1)
schedule.vectorize(schedule.loops("C")[-1])
print(schedule)
print(f"{schedule.run({'count': 4}, runs=10).gigaflops:.1f} GFLOP/s")

a, b = np.random.default_rng(0).standard_normal((2, 16, 32, 32), np.float32)
c = ingot.VirtualMachine(ingot.compile(schedule)).run({"A": a, "B": b})["C"]
np.testing.assert_allclose(c, np.maximum(a @ b, 0), atol=1e-4)
