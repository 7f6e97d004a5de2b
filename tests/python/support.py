import onnx.parser


def text_model(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]>\n{graph}')


def counting_model():
    """Loops `count` times, so that a run takes as long as a test needs."""
    return text_model("""
        counting (int64 count, float[4] start) => (float[4] end) {
            end = Loop<body = step (int64 i, bool go, float[4] before) => (bool again, float[4] after) {
                again = Identity(go)
                after = Add(before, start)
            }>(count, "", start)
        }""")


class Producer:
    """Shows an array only through DLPack, as another library's tensor would."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()
