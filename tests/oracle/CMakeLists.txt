find_package(Eigen3 REQUIRED NO_MODULE)

# It does the arithmetic of whole models, so unlike the tests it is optimised.
add_library(ingot_oracle STATIC oracle.cpp)
add_library(ingot::oracle ALIAS ingot_oracle)
target_include_directories(ingot_oracle PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(ingot_oracle PRIVATE ${INGOT_WARNINGS})
target_link_libraries(ingot_oracle PRIVATE Eigen3::Eigen)
