# find_package(Ingot [COMPONENTS compiler]) defines:
#
#   Ingot::runtime, Ingot::runtime_static   the library that runs artifacts, for C and C++
#   Ingot::ingot-run                        the program that does
#   Ingot::compiler                         the library that compiles and runs, if it is installed
#   Ingot::ingot                            the command, likewise
include(${CMAKE_CURRENT_LIST_DIR}/runtime.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/compiler.cmake OPTIONAL)

foreach(ingot_component ${Ingot_FIND_COMPONENTS})
  if(TARGET Ingot::${ingot_component})
    set(Ingot_${ingot_component}_FOUND TRUE)
  elseif(Ingot_FIND_REQUIRED_${ingot_component})
    set(Ingot_FOUND FALSE)
    set(Ingot_NOT_FOUND_MESSAGE "This installation of Ingot has no component \"${ingot_component}\".")
  endif()
endforeach()
