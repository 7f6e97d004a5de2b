ingot_tests(schedule ingot::tir ingot::test_support)
