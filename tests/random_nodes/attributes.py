"""The values of the attributes that no recipe sets. One that a schema has and this lacks is an error."""

from typing import Any

FLAGS = """align_corners antialias ceil_mode center_point_box channels_last count_include_pad detect_negative
    detect_positive exclude_outside exclusive fmod input_forget interleaved inverse is_causal keepdims largest
    linear_before_reset noop_with_empty_axes onesided periodic reverse rotary_interleaved saturate
    select_last_index smooth_softmax sorted storage_order training_mode transA transB unidirectional upper
    do_rotary is_packed_batching allowzero"""

CHOICES: dict[str, list[Any]] = {
    **{name: [0, 1] for name in FLAGS.split()},
    **{name: [0.25, 1.0, 1.7, -0.5] for name in ("alpha", "beta", "gamma", "bias", "extrapolation_value")},
    "Celu.alpha": [0.25, 1.0, 1.7],
    "LRN.alpha": [1e-4, 0.5],
    "LRN.beta": [0.5, 0.75, 2.0],
    "LRN.bias": [0.5, 2.0],
    "DepthToSpace.mode": ["DCR", "CRD"],
    "SpaceToDepth.mode": ["DCR", "CRD"],
    "RoiAlign.mode": ["avg", "max"],
    "TensorScatter.mode": ["linear", "circular"],
    "Upsample.mode": ["nearest", "linear"],
    "BitShift.direction": ["LEFT", "RIGHT"],
    "direction": ["forward", "reverse", "bidirectional"],
    "RoiAlign.coordinate_transformation_mode": ["half_pixel", "output_half_pixel"],
    "NegativeLogLikelihoodLoss.reduction": ["none", "sum", "mean"],
    "SoftmaxCrossEntropyLoss.reduction": ["none", "sum", "mean"],
    "accuracy_level": [0, 1],
    "activation": ["none", "silu", "swish"],
    "approximate": ["none", "tanh"],
    "auto_pad": ["NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"],
    "clip": [0.5, 3.0],
    "cubic_coeff_a": [-0.5, -0.75],
    "epsilon": [1e-5, 0.01, 1.0],
    "ignore_index": [-1, 0, 1],
    "k": [-6, -1, 0, 1, 2],
    "keep_aspect_ratio_policy": ["stretch", "not_larger", "not_smaller"],
    "lambd": [0.0, 0.5, 1.5],
    "layout": [0],  # ONNX Runtime has no other.
    "left_window_size": [-1, 0, 1, 3],
    "right_window_size": [-1, 0, 1, 3],
    "mask_filter_value": [-10000.0, -3.0],
    "momentum": [0.5, 0.9],
    "nearest_mode": ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
    "opset": [11, 13],
    "output_datatype": [1, 11],
    "output_height": [1, 2, 3],
    "output_width": [1, 2, 3],
    "p": [1, 2, 3],
    "LpNormalization.p": [1, 2],
    "padding_mode": ["zeros", "border", "reflection"],
    "qk_matmul_output_mode": [0, 1, 2, 3],
    "round_mode": ["up", "down", "nearest"],
    "sampling_ratio": [0, 1, 2],
    "scale": [0.25, 1.0],
    "seed": [0, 7],
    "size": [1, 3, 5],
    "softcap": [0.0, 2.0],
    "softmax_precision": [1],
    "spatial_scale": [0.5, 1.0, 2.0],
    "stash_type": [1],
}


def choices_for(operator: str, name: str) -> list[Any]:
    return CHOICES.get(f"{operator}.{name}") or CHOICES[name]
