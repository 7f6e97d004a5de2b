# Hand-written kernels stand in for generated ones. Two builds tell one loaded library from another.
foreach(version 1 2)
  add_library(test_kernels_${version} MODULE kernels.c)
  target_compile_definitions(test_kernels_${version} PRIVATE VERSION=${version})
  target_link_libraries(test_kernels_${version} PRIVATE m)
endforeach()

ingot_tests(vm ingot::vm)
# allocations.cpp stands between our code and these.
target_link_options(vm_test PRIVATE LINKER:--wrap=aligned_alloc,--wrap=mmap,--wrap=mprotect,--wrap=pthread_create)
add_dependencies(vm_test test_kernels_1 test_kernels_2)
target_compile_definitions(vm_test PRIVATE TEST_KERNELS_PREFIX="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libtest_kernels_")
