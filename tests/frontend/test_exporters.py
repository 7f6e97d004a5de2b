"""Forms that real exporters write, each cut down from a model of the suite `field`."""

import pytest

from tests.frontend.text_models import Case, name_of


def rows_by_loop(rows, condition):
    """As tf2onnx writes crop_and_resize: the item `picks[i:i + 1]` is the start of another Slice."""
    return f"""(float[5,3] x, int64[{rows}] picks, bool c) => (y) <int64[1] one = {{1}}, bool yes = {{1}}> {{
        count = Size(picks)
        y = Loop(count, {condition}) <body = body (int64[1] i, bool go) => (bool on, float[1,3] row) {{
            on = Identity(go)
            next = Add(i, one)
            start = Slice(picks, i, next)
            end = Add(start, one)
            row = Slice(x, start, end)
        }}>
    }}"""


CASES = [
    Case("a loop over a symbolic length", rows_by_loop("L", "yes")),
    Case("a loop over a static length", rows_by_loop(4, "yes")),
    Case("a loop with a condition from data", rows_by_loop("L", "c"), given={"c": True}),
]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_agrees_with_onnxruntime(case, compiled):
    case.check(compiled)
