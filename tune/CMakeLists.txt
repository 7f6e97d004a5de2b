find_package(nlohmann_json REQUIRED)

ingot_folder(tune ingot::driver ${CMAKE_DL_LIBS})
target_link_libraries(ingot_tune_static PRIVATE nlohmann_json::nlohmann_json)

# For `./dev bench search`.
add_executable(search_benchmark EXCLUDE_FROM_ALL ../models/bench/search.cpp)
target_compile_options(search_benchmark PRIVATE ${INGOT_WARNINGS})
target_link_libraries(search_benchmark PRIVATE ingot::tune)
