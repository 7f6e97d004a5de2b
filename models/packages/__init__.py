"""Checks that other people's packages give their usual answers with Ingot in or in place of ONNX Runtime."""
