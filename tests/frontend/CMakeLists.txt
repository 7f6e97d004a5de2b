ingot_tests(frontend ingot::frontend ingot::onnx ingot::test_support)
