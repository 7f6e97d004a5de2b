"""Cases in ONNX's text syntax, which is also how a shrunk failure is printed."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from tests.frontend.text_models import parse
from tests.random_graphs.case import Case


def case_from(text: str, opset: int = 21, **given: Any) -> Case:
    """The size n3_5 is 3 in one run and 5 in another. Inputs that are not given are random.

    Those whose names start with "c" become constants.
    """
    graph = parse(text, opset).graph
    generator = np.random.default_rng(0)
    case = Case(opset, list(graph.node), {}, {}, [y.name for y in graph.output], [{}, {}], [])
    case.constants.update({each.name: numpy_helper.to_array(each) for each in graph.initializer})
    for each in graph.input:
        dtype = helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
        shape = [size.dim_param or size.dim_value for size in each.type.tensor_type.shape.dim]
        for run, feed in enumerate(case.feeds):
            extents = [int(size[1:].split("_")[run]) if isinstance(size, str) else size for size in shape]
            numbers = (
                generator.integers(0, 3, extents)
                if dtype.kind in "biu"
                else generator.standard_normal(extents)
            )
            holder = case.constants if each.name.startswith("c") else feed
            holder[each.name] = np.array(given.get(each.name, numbers), dtype)
        if each.name not in case.constants:
            case.inputs[each.name] = shape
    return case.evaluated()
