ingot_tests(tir ingot::tir ingot::test_support)
