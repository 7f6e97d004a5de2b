find_package(Eigen3 REQUIRED NO_MODULE)

ingot_tests(tune ingot::tune ingot::test_support Eigen3::Eigen)
# Tuned models are checked against the oracle of the driver's tests.
target_sources(tune_test PRIVATE ../driver/oracle.cpp ../driver/twin.cpp)
set_source_files_properties(../driver/oracle.cpp PROPERTIES COMPILE_OPTIONS -O1)
