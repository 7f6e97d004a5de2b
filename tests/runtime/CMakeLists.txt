ingot_tests(runtime ingot::runtime)
