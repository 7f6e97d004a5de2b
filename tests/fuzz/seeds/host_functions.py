"""The runtime's host functions with attributes that suit them, encoded as docs/internals/artifact.md says."""

import struct

TEXTS = ["Ab, é  c\n\n日本 abab", "12\n +3.50 \n-7."]
TOKENS = {"padding": "#", "least_characters": 1, "marks": 1, "pattern": "", "separators": []}
NGRAMS = {"tokens": [97, 97, 98], "lengths": [1, 2], "columns": [1, 0], "weights": [0.5, 2.0]}
FUNCTIONS = [
    ("concatenate", {}),
    ("count_ngrams", {**NGRAMS, "width": 2, "most_skips": 1, "binary": 0}),
    ("equal", {}),
    ("find", {"keys": ["12", ""]}),
    ("format", {"fixed": 0}),
    ("match", {"pattern": r"\pL.*"}),
    ("normalize", {"case": "upper", "ascii": 0, "case_sensitive": 0, "stopwords": ["12"]}),
    *(("parse", {"dtype": dtype}) for dtype in ("i64", "u64", "f64")),
    *(("split", {"delimiter": delimiter, "most_splits": 2}) for delimiter in ("", ", ")),
    *(
        ("tokenize", TOKENS | more)
        for more in ({}, {"pattern": "[a-z]+"}, {"pattern": r"\w|é"}, {"separators": [" ", "b*"]})
    ),
]


def encode(value):
    if isinstance(value, list | str):
        items = value.encode() if isinstance(value, str) else value
        return struct.pack("<Q", len(items)) + (
            items if isinstance(value, str) else b"".join(map(encode, items))
        )
    return struct.pack("<q" if isinstance(value, int) else "<d", value)


def encode_attribute(name, value):
    is_list = isinstance(value, list)
    kind = [int, float, str].index(type(next(iter(value), "") if is_list else value))
    return encode(name) + bytes([kind + 3 * is_list]) + encode(value)


def seeds(ingot):
    return [
        encode(text)
        + encode(f"ingot.{name}")
        + encode(len(attributes))
        + b"".join(encode_attribute(*entry) for entry in attributes.items())
        for name, attributes in FUNCTIONS
        for text in TEXTS
    ]
