ingot_tests(runtime ingot::runtime fmt::fmt)
