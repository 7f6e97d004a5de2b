# The cases come from the onnx Python package, which ./dev installs. Without it the tests fail.
ingot_cache_folder(cache)
set(INGOT_ONNX_CASES "${cache}/onnx-${INGOT_ONNX_VERSION}-cases" CACHE INTERNAL "")

add_executable(conformance cases.cpp main.cpp)
target_link_libraries(conformance PRIVATE ingot::driver ingot::frontend ingot::onnx)
if(EXISTS "${cache}/venv/bin/python")
  add_custom_target(onnx_cases VERBATIM COMMAND
    ${CMAKE_COMMAND} -E env "INGOT_CACHE=${cache}" "${cache}/venv/bin/python" ${CMAKE_CURRENT_SOURCE_DIR}/onnx_cases.py)
  add_dependencies(conformance onnx_cases)
endif()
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
