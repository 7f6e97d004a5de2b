# The cases come with the onnx Python package, which ./dev installs. Without them the test fails.
ingot_cache_folder(cache)
file(GLOB found "${cache}/venv/lib/python3*/site-packages/onnx/backend/test/data")
set(INGOT_ONNX_CASES "${found}" CACHE PATH "The folder backend/test/data of the onnx Python package")

add_executable(conformance cases.cpp main.cpp)
target_link_libraries(conformance PRIVATE ingot::driver ingot::frontend ingot::onnx)
set(shards 4)
foreach(shard RANGE 1 ${shards})
  add_test(NAME conformance.${shard}
    COMMAND conformance "${INGOT_ONNX_CASES}" ${CMAKE_CURRENT_SOURCE_DIR}/known_failures.txt --shard ${shard}/${shards})
  set_tests_properties(conformance.${shard} PROPERTIES LABELS conformance)
endforeach()

add_executable(operator_table operator_table.cpp)
target_link_libraries(operator_table PRIVATE ingot::frontend)
add_test(NAME docs.operators COMMAND operator_table --check ${PROJECT_SOURCE_DIR}/docs/operators.md)

foreach(program conformance operator_table)
  target_compile_options(${program} PRIVATE ${INGOT_WARNINGS} -O0)
endforeach()
