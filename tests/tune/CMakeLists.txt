ingot_tests(tune ingot::tune ingot::test_support ingot::oracle)
# Tuned models are checked as the driver's tests check theirs.
target_sources(tune_test PRIVATE ../driver/twin.cpp)
