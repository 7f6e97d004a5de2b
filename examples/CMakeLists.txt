add_executable(large_conv reference/large_conv.cpp)
target_compile_options(large_conv PRIVATE ${INGOT_WARNINGS})
target_link_libraries(large_conv PRIVATE ingot::driver)

add_executable(tuned_conv reference/tuned_conv.cpp)
target_compile_options(tuned_conv PRIVATE ${INGOT_WARNINGS})
target_link_libraries(tuned_conv PRIVATE ingot::tune)

if(TARGET ingot::onnxruntime_headers)
  add_executable(onnxruntime_provider provider/onnxruntime_provider.cpp)
  target_compile_options(onnxruntime_provider PRIVATE ${INGOT_WARNINGS})
  target_link_libraries(onnxruntime_provider PRIVATE ingot::onnxruntime_headers ${CMAKE_DL_LIBS})
endif()

# deploy/ is a project of its own, which the tests build against an installation. This tells editors and the
# linter how its files compile.
add_library(deploy_examples OBJECT EXCLUDE_FROM_ALL deploy/compile_model.cpp deploy/custom_operators.cpp
                                                    deploy/embed.c deploy/share_weights.cpp
                                                    ${PROJECT_SOURCE_DIR}/models/bench/call_from_c.c)
target_compile_options(deploy_examples PRIVATE ${INGOT_WARNINGS})
target_link_libraries(deploy_examples PRIVATE Ingot::runtime)
