ingot_tests(codegen ingot::driver ingot::test_support)
