find_package(Eigen3 REQUIRED NO_MODULE)

ingot_tests(driver ingot::driver ingot::onnx ingot::test_support Eigen3::Eigen)
# The oracle does the arithmetic of whole models.
set_source_files_properties(oracle.cpp PROPERTIES COMPILE_OPTIONS -O1)
