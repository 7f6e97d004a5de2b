ingot_tests(reference ingot::driver ingot::test_support ingot::cuda_stand_in)
target_compile_definitions(reference_test PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Stands for the user's own code, which is linked into an artifact.
add_library(custom_conv_object OBJECT ${PROJECT_SOURCE_DIR}/examples/reference/custom_conv.c)
add_dependencies(reference_test custom_conv_object)
target_compile_definitions(reference_test PRIVATE CUSTOM_CONV_OBJECT="$<TARGET_OBJECTS:custom_conv_object>")

add_test(NAME large_conv_example COMMAND large_conv 1)
add_test(NAME tuned_conv_example COMMAND sh -c "rm -f tuning.jsonl && $<TARGET_FILE:tuned_conv> 1 4 tuning.jsonl")
set_tests_properties(large_conv_example tuned_conv_example PROPERTIES LABELS reference)
