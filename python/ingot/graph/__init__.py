"""Models written by hand, for `ingot.compile`.

builder = graph.Builder()
x = builder.parameter("x", "float32", ["batch", 4])
builder.result("y", graph.maximum(x @ weight, 0))
exe = ingot.compile(builder.finish())
"""

from ingot.graph._builder import Builder, Function, Value
from ingot.graph._expression import Expr, apply, maximum, minimum, where
from ingot.graph._operators import concat, conv, gather, normalize, pad, pool, reduce, softmax

__all__ = [
    "Builder",
    "Expr",
    "Function",
    "Value",
    "apply",
    "concat",
    "conv",
    "gather",
    "maximum",
    "minimum",
    "normalize",
    "pad",
    "pool",
    "reduce",
    "softmax",
    "where",
]
