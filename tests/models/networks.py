"""Image classifiers with seeded random weights."""

import math

import onnx

from models.generated import ModelBuilder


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
