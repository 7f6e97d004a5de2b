ingot_tests(plan ingot::driver ingot::test_support ingot::oracle)
target_sources(plan_test PRIVATE ../driver/twin.cpp ../graph/support.cpp)
