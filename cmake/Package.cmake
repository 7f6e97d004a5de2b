# The libraries that users link to, and all that is installed. There are two components:
#
#   runtime    libingot_runtime (shared and static), its headers, libingot_text, ingot-run, and the CMake and
#              pkg-config files
#   compiler   libingot_compiler, its further headers, the ingot command, and libingot_provider
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/PublicHeaders.cmake)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)

# ingot_library(TARGET KIND NAME FOLDER...) gathers the code of some folders in a library that users know as
# Ingot::NAME.
function(ingot_library target kind name)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:ingot_\\0_static>" OUTPUT_VARIABLE objects)
  add_library(${target} ${kind} ${objects})
  add_library(Ingot::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX EXPORT_NAME ${name})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PRIVATE m pthread ${CMAKE_DL_LIBS})
  if(kind STREQUAL STATIC)
    target_link_libraries(${target} PRIVATE stdc++)  # By name, so that a project in plain C can link too.
  else()
    # Until version 1, each minor version may change the binary interface.
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                                               SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    target_link_options(${target} PRIVATE LINKER:--no-undefined,--as-needed,--gc-sections,-Bsymbolic-functions)
  endif()
endfunction()

function(ingot_install component headers)
  foreach(header ${headers})
    ingot_install_header(${header} ${header} ${component})
  endforeach()
  install(TARGETS ${ARGN} EXPORT ${component} COMPONENT ${component})
  install(EXPORT ${component} NAMESPACE Ingot:: DESTINATION ${package_folder} COMPONENT ${component})
endfunction()

ingot_header_closure(runtime_headers runtime/dlpack.h runtime/host/function.h runtime/io/npy.h vm/benchmark.h
                     vm/profile_report.h vm/sample_inputs.h vm/key_value_cache.h vm/virtual_machine.h)
ingot_library(ingot_runtime SHARED runtime runtime vm)
ingot_declared_names(runtime_names ${runtime_headers})
ingot_export_only(ingot_runtime ${runtime_names})
ingot_library(ingot_runtime_archive STATIC runtime_static runtime vm)
set_target_properties(ingot_runtime_archive PROPERTIES OUTPUT_NAME ingot_runtime)
ingot_install(runtime "${runtime_headers}" ingot_runtime ingot_runtime_archive ingot-run)
ingot_install_header(vm/c_api.h ingot.h runtime)
if(INGOT_BUILD_TEXT)
  install(TARGETS ingot_text LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()

# Both find the rest by paths from themselves, so an installation can be moved.
file(RELATIVE_PATH pkg_config_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/package/ingot.pc.in ingot.pc @ONLY)
write_basic_package_version_file(IngotConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT runtime)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/package/IngotConfig.cmake ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT runtime)

if(INGOT_BUILD_COMPILER)
  file(GLOB operators RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS graph/ops/*.h)
  ingot_header_closure(compiler_headers ${runtime_headers} driver/compile.h graph/ir/builder.h ${operators}
                       tir/schedule/schedule.h tir/text/parser.h tir/text/printer.h driver/check.h
                       driver/report/profile_formats.h frontend/custom_operator.h tune/tune.h)
  # It has the runtime in it too, since the compiler uses more of that than libingot_runtime exports.
  ingot_library(ingot_compiler SHARED compiler runtime vm tir graph plan frontend codegen driver tune)
  target_link_libraries(ingot_compiler PRIVATE ingot::tune)
  ingot_export_only(ingot_compiler ingot)  # But none of ONNX or LLD, of which a program may have its own.
  # LLVM and Protobuf set up state for the life of a process, so the library stays when the provider is unloaded.
  target_link_options(ingot_compiler PRIVATE LINKER:-z,nodelete)
  if(SKBUILD)
    # A wheel holds no links, so the file has the name that it is loaded by.
    set_property(TARGET ingot_compiler PROPERTY VERSION)
    install(TARGETS ingot_compiler LIBRARY DESTINATION ingot/lib COMPONENT python EXCLUDE_FROM_ALL NAMELINK_SKIP)
  endif()
  list(REMOVE_ITEM compiler_headers ${runtime_headers})
  ingot_install(compiler "${compiler_headers}" ingot_compiler ingot)
endif()
