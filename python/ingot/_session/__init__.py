"""The stand-in for ONNX Runtime's session, and the classes and functions around it."""
