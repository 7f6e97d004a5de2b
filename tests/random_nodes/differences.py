"""Where Ingot differs from ONNX Runtime on purpose. Each function says why, and for which nodes."""

from collections.abc import Callable

import numpy as np

from tests.random_nodes.node import Node

OFF_BY_ONE = "off by one"
POOLS = ["AveragePool", "LpPool", "MaxPool", "QLinearAveragePool"]
DIFFERENCES: list[tuple[list[str], Callable[[Node, str], object]]] = []


def known(*operators: str):
    return lambda test: DIFFERENCES.append((list(operators), test))


def explanation_of(node: Node, problem: str) -> str | None:
    """Nothing explains a crash, a hang, or the refusal of an attribute or input that the schema has."""
    if problem.startswith(("crash", "hang", "InternalError")) or "is not supported" in problem:
        return None
    for operators, test in DIFFERENCES:
        if node.operator in operators and test(node, problem):
            return test.__doc__
    return None


def strides_and_spans(node: Node) -> list[tuple[int, int]]:
    """For each axis of a node whose auto_pad is SAME."""
    if not node.attributes.get("auto_pad", "").startswith("SAME"):
        return []
    kernel = (
        node.attributes.get("kernel_shape") or node.value(3 if "QLinear" in node.operator else 1).shape[2:]
    )
    strides, dilations = (node.attributes.get(name, [1] * len(kernel)) for name in ("strides", "dilations"))
    return [(stride, (k - 1) * step + 1) for stride, k, step in zip(strides, kernel, dilations, strict=True)]


def is_dilated(node: Node) -> bool:
    return max(node.attributes.get("dilations", [1])) > 1


@known("AffineGrid")
def _(node, problem):
    """An axis of one has no two corners to align, so its coordinate is undefined."""
    return node.attributes.get("align_corners") and 1 in node.value(1)[2:]


@known("Attention")
def _(node, problem):
    """In the scores that it shows, ONNX Runtime hides a key with the least float. ONNX says infinity."""
    return node.output_count == 4 and problem.startswith(f"{node.outputs[3]} is -inf")


@known("AveragePool")
def _(node, problem):
    """A dilated window that hangs over the padding counts all its cells, as a case of ONNX requires."""
    return node.attributes.get("ceil_mode") and node.attributes.get("count_include_pad") and is_dilated(node)


@known(*POOLS)
def _(node, problem):
    """ONNX Runtime's pools leave the dilation out of the padding for SAME."""
    return strides_and_spans(node) and is_dilated(node)


@known(*POOLS, "Conv", "ConvInteger", "ConvTranspose", "QLinearConv")
def _(node, problem):
    """With SAME and a stride above the window, ONNX Runtime crops. ONNX's shapes and TensorFlow do not."""
    return any(stride > span for stride, span in strides_and_spans(node))


@known("BatchNormalization")
def _(node, problem):
    """In training, ONNX Runtime scales before it takes the mean off, which cancels in a flat channel."""
    x = node.value(0)
    return node.attributes.get("training_mode") and x.var((0, *range(2, x.ndim))).min() < 1e-3


@known("Clip")
def _(node, problem):
    """Without a bound, ONNX Runtime still clips infinities. ONNX's function body and PyTorch do not."""
    return "inf at" in problem and np.isinf(node.value(0)).any()


@known("Col2Im")
def _(node, problem):
    """Except in two dimensions, ONNX Runtime misplaces dilated blocks. ONNX's reference does not."""
    return len(node.value(1)) != 2 and is_dilated(node)


@known("DFT")
def _(node, problem):
    """Ingot refuses a transform of length zero, as NumPy does. ONNX Runtime gives an empty tensor."""
    return "the length is 0" in problem and node.expected[0].size == 0


@known("DFT")
def _(node, problem):
    """Back to a real signal, ONNX Runtime uses bins past half its length. NumPy and PyTorch drop them."""
    if not (node.attributes.get("inverse") and node.attributes.get("onesided")) or node.value(1) is None:
        return False
    axis = node.attributes.get("axis", 1) if node.opset < 20 else node.value(2)
    return node.value(0).shape[-2 if axis is None else int(axis)] > node.value(1) // 2 + 1


@known("Dropout")
def _(node, problem):
    """Before opset 12, ONNX Runtime's mask says that nothing was kept."""
    return node.opset < 12 and node.output_count == 2 and problem.startswith(node.outputs[1])


@known("GroupQueryAttention")
def _(node, problem):
    """For a query that sees no key, ONNX Runtime gives zeros only in some cases, and NaN in others."""
    return "not nan" in problem and node.value(10) is not None and np.isinf(node.value(10)).any()


@known("DynamicQuantizeMatMul", "MatMulInteger", "MatMulIntegerToFloat", "QGemm", "QLinearMatMul")
def _(node, problem):
    """ONNX Runtime does not write an integer product of depth zero."""
    return node.value(0).size == 0


@known("NonZero")
def _(node, problem):
    """ONNX says that a scalar has no coordinates. ONNX Runtime gives it one."""
    return node.value(0).ndim == 0


@known("QLinearAveragePool")
def _(node, problem):
    """ONNX Runtime counts cells past the padding here, unlike in the AveragePool that this stands for."""
    return node.attributes.get("ceil_mode") and node.attributes.get("count_include_pad")


@known("ReduceLogSumExp")
def _(node, problem):
    """For integers, ONNX Runtime truncates each power before the sum."""
    return OFF_BY_ONE in problem


@known("ReduceMean")
def _(node, problem):
    """The mean of nothing is undefined. Ingot gives NaN, as PyTorch does, and ONNX Runtime 0."""
    return node.value(0).size == 0 and "nan at" in problem


@known("Resize")
def _(node, problem):
    """ONNX Runtime's keep_aspect_ratio_policy skips negative axes."""
    keeps_ratio = node.attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    return keeps_ratio and min(node.attributes.get("axes", [0])) < 0


@known("Resize", "Upsample")
def _(node, problem):
    """ONNX Runtime copies an axis whose size stays, though a region or a scale would move it."""
    kept = np.equal(node.value(0).shape, node.expected[0].shape)
    return kept.all() or (
        kept[-3:].any() and "tf_" in node.attributes.get("coordinate_transformation_mode", "")
    )


@known("Resize", "Upsample")
def _(node, problem):
    """ONNX Runtime truncates an interpolated integer, which can darken a flat image. Ingot rounds it."""
    return OFF_BY_ONE in problem and node.attributes.get("mode", "nearest") != "nearest"


@known("Resize")
def _(node, problem):
    """With antialias, ONNX Runtime rounds and clips bytes after each axis. Ingot does so once."""
    return node.attributes.get("antialias") and node.value(0).dtype.itemsize == 1


@known("Shrink")
def _(node, problem):
    """Ingot's casts saturate. ONNX Runtime's overflow where the largest integer has been through a float."""
    return node.value(0).dtype.kind in "iu" and np.iinfo(node.value(0).dtype).max in node.value(0)
