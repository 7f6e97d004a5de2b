"""Small Keras and TensorFlow models with seeded random weights, which tf2onnx converts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
import tf2onnx
from keras import layers

from models.export.command import export_named_models
from models.manifest import Model

OPSET = 17
VOCABULARY = 500

# A function of one tensor, and that tensor's type.
Traceable = tuple[Callable[[Any], Any], Any]


def _of_keras(x: Any, y: Any) -> Traceable:
    """Keras starts biases at 0 and scales at 1, which would hide a fault in either."""
    model = keras.Model(x, y)
    for weight in model.weights:
        if len(weight.shape) == 1 and "float" in weight.dtype:
            weight.assign(weight + tf.random.uniform(weight.shape, -0.2, 0.2))
    return model, tf.TensorSpec(x.shape, x.dtype, name="x")


def masked_recurrent() -> Traceable:
    """Token 0 is padding, which the recurrent layers skip."""
    tokens = keras.Input([None], dtype="int32")
    x = layers.Embedding(VOCABULARY, 32, mask_zero=True, embeddings_initializer="orthogonal")(tokens)
    x = layers.Bidirectional(layers.GRU(24, return_sequences=True))(x)
    x = layers.SimpleRNN(16, return_sequences=True)(x)
    return _of_keras(tokens, layers.Dense(5)(layers.LSTM(16)(x)))


def convolutional_lstm() -> Traceable:
    video = keras.Input([None, 24, 24, 2])
    x = layers.ConvLSTM2D(8, 3, padding="same", return_sequences=True)(video)
    x = layers.BatchNormalization()(x)
    x = layers.MaxPooling3D((1, 2, 2))(layers.Conv3D(4, 3, padding="same", activation="elu")(x))
    return _of_keras(video, x)


def attention_classifier() -> Traceable:
    series = keras.Input([None, 12])
    x = layers.Conv1D(32, 3, padding="causal", dilation_rate=2)(series)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True))
    x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, activation="silu")(x)))
    return _of_keras(series, layers.Dense(7)(layers.GlobalAveragePooling1D()(x)))


def segmenter() -> Traceable:
    image = keras.Input([64, 88, 3])
    near = layers.Conv2D(16, 3, strides=2, padding="same", activation="hard_swish")(image)
    x = layers.SeparableConv2D(32, 3, strides=2, padding="same", depth_multiplier=2)(near)
    x = layers.ReLU(6)(layers.GroupNormalization(4)(x))
    x = layers.DepthwiseConv2D(3, padding="same", dilation_rate=2)(x)
    x = layers.Conv2DTranspose(16, 3, strides=2, padding="same")(x)
    x = layers.AveragePooling2D(3, strides=1, padding="same")(layers.Concatenate()([x, near]))
    x = layers.UpSampling2D(interpolation="bilinear")(x)
    return _of_keras(image, layers.Conv2D(4, 1, activation="softmax")(x))


def two_stage_detector() -> Traceable:
    """It proposes boxes, suppresses those that overlap, and classifies a crop for each of the rest."""
    backbone = layers.Conv2D(16, 8, strides=8, activation="tanh")
    proposer, classifier = layers.Dense(5, activation="sigmoid"), layers.Dense(6)

    def detect(image: Any) -> Any:
        features = backbone(tf.image.resize(image, [96, 96]))
        centres, sizes, scores = tf.split(tf.reshape(proposer(features), [-1, 5]), [2, 2, 1], axis=1)
        boxes = tf.clip_by_value(tf.concat([centres - sizes / 4, centres + sizes / 4], 1), 0.01, 0.99)
        kept = tf.image.non_max_suppression(boxes, scores[:, 0], 20, iou_threshold=0.4)
        crops = tf.image.crop_and_resize(features, tf.gather(boxes, kept), tf.zeros_like(kept), [4, 4])
        return kept, classifier(tf.reduce_mean(crops, [1, 2]))

    detect(tf.zeros([1, 96, 96, 3]))  # A layer makes its weights when it is first called.
    return detect, tf.TensorSpec([1, None, None, 3], name="x")


ARCHITECTURES: dict[str, Callable[[], Traceable]] = {
    "masked_recurrent": masked_recurrent,
    "convolutional_lstm": convolutional_lstm,
    "attention_classifier": attention_classifier,
    "segmenter": segmenter,
    "two_stage_detector": two_stage_detector,
}


def export(model: Model, path: Path) -> None:
    keras.utils.set_random_seed(0)
    function, signature = ARCHITECTURES[model.architecture]()
    traced = tf.function(lambda x: function(x))
    tf2onnx.convert.from_function(traced, [signature], opset=OPSET, output_path=str(path))


if __name__ == "__main__":
    export_named_models(export)
