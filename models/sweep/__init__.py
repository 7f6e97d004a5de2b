"""The operator sweep: small graphs at realistic sizes, checked and timed beside ONNX Runtime."""
