ingot_tests(tir ingot::driver ingot::test_support)
