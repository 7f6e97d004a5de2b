ingot_tests(graph ingot::graph ingot::test_support)
