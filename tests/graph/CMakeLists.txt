ingot_tests(graph ingot::plan ingot::test_support)
