# A project that uses an installed Ingot:
#
#   cmake -S examples/deploy -B /tmp/deploy -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/deploy
cmake_minimum_required(VERSION 3.22)
project(IngotExamples LANGUAGES C CXX)

find_package(Ingot 0.1 REQUIRED OPTIONAL_COMPONENTS compiler)
find_package(Threads REQUIRED)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE Ingot::runtime_static)

add_executable(share_weights share_weights.cpp)
target_link_libraries(share_weights PRIVATE Ingot::runtime Threads::Threads)

if(Ingot_compiler_FOUND)
  add_executable(compile_model compile_model.cpp)
  target_link_libraries(compile_model PRIVATE Ingot::compiler)

  add_executable(custom_operators custom_operators.cpp)
  target_link_libraries(custom_operators PRIVATE Ingot::compiler)
endif()
