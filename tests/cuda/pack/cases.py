"""What the pack holds: a case for each GPU rule, and whole networks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from models.generated import ModelBuilder, small_encoder
from tests.cuda.pack.contents.case_files import PATTERN_LENGTH
from tests.models.networks import small_mobilenet, small_resnet

VOCABULARY = 1000
RESNET18_BLOCKS = [(64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)]
ELEMENT_TYPES = {"f32": TensorProto.FLOAT, "f16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}
# The largest error over the root mean square of what is expected.
TOLERANCES = {"f32": 1e-4, "tf32": 2e-2, "f16": 2e-2, "bf16": 1e-1, "i8": 0}


@dataclass(frozen=True)
class Case:
    """`model` is in f32 or i8, as ONNX Runtime runs it. `pytorch` names a function of pytorch_times.py.

    `steps` are what else `check` is to do with it: "tune" or "sanitize".
    """

    title: str
    precision: str
    model: onnx.ModelProto
    pytorch: Sequence = ()
    dims: Mapping[str, int] = field(default_factory=dict)
    steps: Sequence[str] = ()

    @property
    def name(self) -> str:
        return f"{self.title}_{self.precision}"

    @property
    def element_type(self) -> int:
        """What stands for f32 in the model that Ingot compiles."""
        return ELEMENT_TYPES.get(self.precision, TensorProto.FLOAT)


def coarsened(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rounds each weight to a few levels, which every float type holds exactly. Large ones repeat."""
    for initializer in model.graph.initializer:
        values = numpy_helper.to_array(initializer)
        if values.dtype == np.float32 and values.size > 1:
            values = np.resize(values.ravel()[:PATTERN_LENGTH], values.shape)
            step = np.float32(2 ** np.round(np.log2(np.sqrt(np.mean(values**2)))))
            rounded = np.round(values / step) * step + np.float32(0)  # The sum makes -0 into 0.
            initializer.CopyFrom(numpy_helper.from_array(rounded, initializer.name))
    return model


def retyped(model: onnx.ModelProto, element_type: int) -> onnx.ModelProto:
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for value in [*copy.graph.input, *copy.graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = element_type
    for initializer in copy.graph.initializer:
        if initializer.data_type == TensorProto.FLOAT:
            values = numpy_helper.to_array(initializer).astype(
                onnx.helper.tensor_dtype_to_np_dtype(element_type)
            )
            initializer.CopyFrom(numpy_helper.from_array(values, initializer.name))
    return copy


def operator(title, precision, shapes, define, *settings) -> Case:
    """`define` makes the output from a builder and the inputs. It has the rank of the first of those."""
    builder = ModelBuilder()
    element_type = TensorProto.INT8 if precision == "i8" else TensorProto.FLOAT
    inputs = [builder.input(f"x{index}", element_type, shape) for index, shape in enumerate(shapes)]
    model = builder.finish(define(builder, *inputs), [None] * len(shapes[0]))
    if precision == "i8":
        model.graph.output[0].type.tensor_type.elem_type = TensorProto.INT32
    pytorch = [define.__name__, shapes, *settings] if precision != "i8" else []
    return Case(f"{title}_{'x'.join(map(str, shapes[0]))}", precision, coarsened(model), pytorch)


def product(rows, columns, depth, precision) -> Case:
    def matmul(builder, a, b):
        return builder.node("MatMulInteger" if precision == "i8" else "MatMul", a, b)

    return operator(f"matmul{columns}", precision, [[rows, depth], [depth, columns]], matmul)


def convolution(title, shape, precision, groups=1) -> Case:
    def convolve(builder, x):
        weight = builder.weight(shape[1], shape[1] // groups, 3, 3)
        if precision == "i8":
            weight = builder.constant(builder.random.integers(-64, 64, [shape[1], shape[1], 3, 3]), np.int8)
        return builder.node(
            "ConvInteger" if precision == "i8" else "Conv", x, weight, pads=[1] * 4, group=groups
        )

    return operator(title, precision, [shape], convolve, groups)


def reference_convolution(image, filters, padding, precision) -> Case:
    """Its weight arrives at run time."""

    def convolve_by(builder, x, weight):
        pads = [padding] * 2 * (len(image) - 2)
        return builder.node("ConvInteger" if precision == "i8" else "Conv", x, weight, pads=pads)

    return operator(f"conv{filters[0]}", precision, [image, filters], convolve_by, padding)


def to_tune(case: Case) -> Case:
    return replace(case, steps=["tune"])


def to_sanitize(case: Case) -> Case:
    return replace(case, steps=["sanitize"])


def negate(builder, x):
    """What the other kernels that move memory are measured against."""
    return builder.node("Neg", x)


def running_sums(builder, x):
    return builder.node("CumSum", x, builder.constant(1, np.int64))


def top_k(builder, x):
    values = builder.node("TopK", x, builder.constant([8], np.int64))
    builder.last_node.output.append("positions")
    return values


def linear_relu(builder, x, weight, bias):
    return builder.node("Relu", builder.node("Add", builder.node("MatMul", x, weight), bias))


def attention(builder, queries, keys, values):
    scores = builder.node("MatMul", queries, builder.node("Transpose", keys, perm=[0, 1, 3, 2]))
    weights = builder.node("Softmax", builder.node("Mul", scores, builder.constant(0.125)), axis=-1)
    return builder.node("MatMul", weights, values)


def softmax(builder, x):
    return builder.node("Softmax", x, axis=-1)


def layer_norm(builder, x, scale, bias):
    return builder.node("LayerNormalization", x, scale, bias)


def column_sums(builder, x):
    return builder.node("ReduceSum", x, builder.constant([0], np.int64))


def transpose(builder, x):
    return builder.node("Transpose", x)


def gated(builder, x, gate):
    return builder.node("Mul", x, builder.node("Sigmoid", gate))


def make_cases(small: bool) -> Iterator[Case]:
    """The small sizes are for trying the pack on the stand-in driver."""
    side, batch, image, tokens = (128, 1, 10, 16) if small else (4096, 16, 56, 512)
    for precision in TOLERANCES:
        case = product(side, side, side, precision)
        yield to_tune(case) if precision in ("f32", "tf32", "f16") else case
    yield product(side // 4 + 3, side // 4 + 5, side // 4 + 1, "f32")
    # These show from what size on cuBLAS is the faster.
    for precision in ("f32", "f16"):
        for rows, columns, depth in (
            [] if small else [(8, 768, 768), (128, 384, 384), (128, 3072, 768), (1024, 1024, 1024)]
        ):
            yield product(rows, columns, depth, precision)
    yield to_sanitize(product(200, 136, 520, "f16"))
    for precision in ("f32", "f16"):
        yield operator("linear_relu", precision, [[side, side], [side, side], [side]], linear_relu)
        yield to_tune(operator("attention", precision, [[batch, 12, tokens, 64]] * 3, attention))
    for precision in ("f32", "f16", "i8"):
        yield convolution("conv3x3", [batch, 32 if small else 128, image, image], precision)
    yield convolution("depthwise3x3", [batch, 144, image, image], "f32", groups=144)
    for images in [1] if small else [128, 512]:
        yield reference_convolution(
            [images, 128, 6, 6] if small else [images, 128, 68, 68], [256, 128, 3, 3], 0, "f32"
        )
    yield reference_convolution(
        [1, 128, 2, 4, 4] if small else [1, 128, 18, 56, 56], [128, 128, 3, 3, 3], 1, "i8"
    )
    channels = 64 if small else 1024
    yield to_tune(reference_convolution([1, channels, 7, 7], [channels, channels, 3, 3], 1, "f32"))
    yield to_sanitize(reference_convolution([2, 32, 32, 32], [64, 32, 3, 3], 1, "i8"))
    square = [side, side]
    for define, shapes in [
        (negate, [square]),
        (running_sums, [square]),
        (top_k, [square]),
        (softmax, [square]),
        (layer_norm, [square, [side], [side]]),
        (column_sums, [square]),
        (transpose, [square]),
        (gated, [square, square]),
    ]:
        yield operator(define.__name__, "f32", shapes, define)

    shape = [1, 3, 32, 32] if small else [1, 3, 224, 224]
    resnet = small_resnet(shape) if small else small_resnet(shape, RESNET18_BLOCKS, 1000)
    yield Case(
        "resnet" if small else "resnet18",
        "f32",
        coarsened(resnet),
        [] if small else ["resnet", [shape], "resnet18"],
    )
    yield Case("mobilenet_blocks", "f32", coarsened(small_mobilenet(shape)), steps=["sanitize"])
    width, heads, layers, length = (64, 2, 1, 9) if small else (384, 12, 6, 128)
    encoder = coarsened(small_encoder(VOCABULARY, width, heads, layers))
    pytorch = ["encoder", [[1, length, width]], heads, layers]
    yield Case(
        "encoder" if small else "minilm",
        "f32",
        encoder,
        pytorch,
        {"batch": 1, "sequence": length},
        ["sanitize"],
    )
