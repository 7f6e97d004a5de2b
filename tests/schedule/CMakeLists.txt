ingot_tests(schedule ingot::driver ingot::test_support)
