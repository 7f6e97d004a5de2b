ingot_tests(driver ingot::driver ingot::onnx ingot::test_support ingot::oracle)
