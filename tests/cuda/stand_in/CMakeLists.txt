# Libraries with the names of NVIDIA's, in a folder of their own. They are for tests, and are never installed.
file(GLOB_RECURSE driver_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB cublas_sources cublas/*.cpp)
list(REMOVE_ITEM driver_sources ${cublas_sources})

add_library(stand_in_driver SHARED ${driver_sources})
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set(libraries stand_in_driver)
foreach(version 12 13)
  set(library stand_in_cublas_${version})
  add_library(${library} SHARED ${cublas_sources})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME cublasLt SUFFIX .so.${version})
  target_compile_definitions(${library} PRIVATE STAND_IN_CUBLAS_VERSION=${version})
  target_link_libraries(${library} PRIVATE stand_in_driver)
  list(APPEND libraries ${library})
endforeach()

foreach(library ${libraries})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${INGOT_STAND_IN_FOLDER})
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR})
  # Whole models run through these loops.
  target_compile_options(${library} PRIVATE ${INGOT_WARNINGS} -O2 -fno-semantic-interposition)
  target_link_libraries(${library} PRIVATE fmt::fmt)
  target_link_options(${library} PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
endforeach()
add_custom_target(cuda_stand_ins DEPENDS ${libraries})

# A program that links this has both libraries loaded already, so dlopen finds them by name.
add_library(ingot_cuda_stand_in INTERFACE)
add_library(ingot::cuda_stand_in ALIAS ingot_cuda_stand_in)
target_link_libraries(ingot_cuda_stand_in INTERFACE -Wl,--no-as-needed stand_in_driver stand_in_cublas_13)
