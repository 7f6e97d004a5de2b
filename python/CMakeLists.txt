# The Python package. An ordinary build lays it out in build/python, to be imported from there. For a wheel,
# scikit-build-core takes the Python files itself, and installs the component "python" beside them.

if(NOT Python_EXECUTABLE)
  ingot_cache_folder(cache)
  if(EXISTS ${cache}/venv/bin/python)
    set(Python_EXECUTABLE ${cache}/venv/bin/python)
  endif()
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind 3 CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  set(severity STATUS)
  if(SKBUILD)
    set(severity FATAL_ERROR)
  endif()
  message(${severity} "Not building the Python package: it needs Python 3.11 with its headers, NumPy and nanobind 3")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/ingot)
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(ingot_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ingot ${sources})
set_target_properties(ingot_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_options(ingot_python PRIVATE ${INGOT_WARNINGS})
target_compile_definitions(ingot_python PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot_python PRIVATE ingot::shared Python::NumPy)
target_link_options(ingot_python PRIVATE LINKER:--exclude-libs,ALL)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)  # Builds in half the time.
  endif()
endforeach()

add_custom_target(ingot_python_stub
  COMMAND ${Python_EXECUTABLE} -m nanobind.stubgen --quiet --exclude-docstrings --import ${package} --module _core
          --output-file ${CMAKE_CURRENT_SOURCE_DIR}/ingot/_core.pyi
  DEPENDS ingot_python)

file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ingot ${package}/bin/ingot SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS ingot/*.py ingot/*.pyi ingot/py.typed ingot/_session ingot/capi ingot/graph
                                    ingot/provider)
foreach(module ${modules})
  get_filename_component(name ${module} NAME)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS ingot_python LIBRARY DESTINATION ingot COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ingot RUNTIME DESTINATION ingot/bin COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ingot_text LIBRARY DESTINATION ingot/lib COMPONENT python EXCLUDE_FROM_ALL)
set_target_properties(ingot_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
if(TARGET ingot_provider)
  add_dependencies(ingot_python ingot_provider)
  install(TARGETS ingot_provider LIBRARY DESTINATION ingot/lib COMPONENT python EXCLUDE_FROM_ALL)
endif()
set(INGOT_WHEEL_NOTICES "" CACHE PATH "A folder with the notices of the libraries that go into a wheel")
if(INGOT_WHEEL_NOTICES)
  install(DIRECTORY ${INGOT_WHEEL_NOTICES}/ DESTINATION ingot/notices COMPONENT python EXCLUDE_FROM_ALL)
endif()
