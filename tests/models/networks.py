"""Image classifiers and a decoder, with seeded random weights."""

import math

import numpy as np
import onnx
from onnx import TensorProto, helper

from models.generated import ModelBuilder

# The decoder's.
VOCABULARY, HEADS, SHARED, SIZE = 50, 6, 2, 24
WIDTH = HEADS * SIZE
PAST = ["past.key", "past.value"]


class ImageNetwork(ModelBuilder):
    """A chain of layers. `x` is the latest value, and `channels` its width."""

    def __init__(self, shape):
        super().__init__()
        self.batch, self.channels = shape[:2]
        self.x = self.input("image", onnx.TensorProto.FLOAT, shape)

    def apply(self, operator, *operands, **attributes):
        self.x = self.node(operator, self.x, *operands, **attributes)

    def convolve(self, channels, size, stride=1, group=1):
        """A convolution and its batch norm."""
        shape = [channels, self.channels // group, size, size]
        weight = self.weight(*shape, deviation=math.sqrt(2 / math.prod(shape[1:])))
        self.apply("Conv", weight, strides=[stride] * 2, pads=[size // 2] * 4, group=group)
        self.apply("BatchNormalization", *(self.weight(channels, mean=mean) for mean in (1, 0, 0, 1)))
        self.channels = channels

    def classify(self, classes):
        self.apply("GlobalAveragePool")
        self.apply("Flatten")
        self.apply("Gemm", self.weight(classes, self.channels), self.weight(classes), transB=1)
        return self.finish(self.x, [self.batch, classes])


def small_resnet(shape, blocks=((32, 1), (64, 2), (64, 1)), classes=10):
    """`blocks` gives the width and the stride of each residual block."""
    network = ImageNetwork(shape)
    network.convolve(blocks[0][0], 7, stride=2)
    network.apply("Relu")
    network.apply("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for channels, stride in blocks:
        entry = network.x, network.channels
        if stride > 1:
            network.convolve(channels, 1, stride)
        shortcut = network.x
        network.x, network.channels = entry
        network.convolve(channels, 3, stride)
        network.apply("Relu")
        network.convolve(channels, 3)
        network.apply("Add", shortcut)
        network.apply("Relu")
    return network.classify(classes)


def small_mobilenet(shape):
    network = ImageNetwork(shape)
    relu6 = "Clip", network.constant(0), network.constant(6)
    network.convolve(16, 3, stride=2)
    network.apply(*relu6)
    for channels, stride in [(24, 2), (24, 1), (40, 2), (40, 1)]:
        shortcut, wide = network.x, 6 * network.channels
        network.convolve(wide, 1)
        network.apply(*relu6)
        network.convolve(wide, 3, stride, group=wide)
        network.apply(*relu6)
        network.convolve(channels, 1)
        if stride == 1:
            network.apply("Add", shortcut)
    return network.classify(13)


def small_decoder():
    """One layer as torch exports it, with repeated heads, a scale on the keys and a gated MLP."""
    builder = ModelBuilder()
    node = builder.node

    def integers(*values):
        return builder.constant(values, np.int64)

    def linear(x, inputs, outputs):
        return node("MatMul", x, builder.weight(inputs, outputs, deviation=inputs**-0.5))

    def heads_of(x, count):
        split = node("Reshape", linear(x, WIDTH, count * SIZE), integers(0, 0, count, SIZE))
        return node("Transpose", split, perm=[0, 2, 1, 3])

    def repeated(cache):
        spread = node("Expand", node("Unsqueeze", cache, integers(2)), integers(1, 1, HEADS // SHARED, 1, 1))
        return node("Reshape", spread, integers(0, HEADS, -1, SIZE))

    def positions(start, end):
        return node("Range", start, end, builder.constant(1, np.int64))

    tokens = builder.input("input_ids", TensorProto.INT64, ["batch", "sequence"])
    x = node("Gather", builder.weight(VOCABULARY, WIDTH, deviation=1), tokens)
    pasts = [builder.input(name, TensorProto.FLOAT, ["batch", SHARED, "past", SIZE]) for name in PAST]
    keys, values = (node("Concat", past, heads_of(x, SHARED), axis=2) for past in pasts)
    before, total = (node("Squeeze", node("Shape", each, start=2, end=3)) for each in (pasts[0], keys))
    queries = node("Unsqueeze", positions(before, total), integers(1))
    visible = node("LessOrEqual", positions(builder.constant(0, np.int64), total), queries)
    scaled = node("Mul", node("Transpose", repeated(keys), perm=[0, 1, 3, 2]), builder.constant(SIZE**-0.5))
    scores = node("Where", visible, node("MatMul", heads_of(x, HEADS), scaled), builder.constant(-np.inf))
    mixed = node("Transpose", node("MatMul", node("Softmax", scores), repeated(values)), perm=[0, 2, 1, 3])
    x = node("Add", x, linear(node("Reshape", mixed, integers(0, 0, WIDTH)), WIDTH, WIDTH))
    gated = node("Mul", node("Sigmoid", linear(x, WIDTH, 101)), linear(x, WIDTH, 101))
    model = builder.finish(linear(gated, 101, VOCABULARY), ["batch", "sequence", VOCABULARY])
    model.graph.node[-1].output[0] = model.graph.output[0].name = "logits"
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in (keys, values))
    return model
