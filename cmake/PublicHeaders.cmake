# What users see of a library follows from one list of headers: both what is installed and what is exported.

# Sets `result` to the given headers and all of ours that they include, as paths from the root.
function(ingot_header_closure result)
  set(pending ${ARGN})
  set(headers "")
  while(pending)
    list(POP_FRONT pending header)
    if(NOT header IN_LIST headers)
      list(APPEND headers ${header})
      file(STRINGS ${PROJECT_SOURCE_DIR}/${header} includes REGEX "^#include \"")
      list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
      list(APPEND pending ${includes})
    endif()
  endwhile()
  set(${result} ${headers} PARENT_SCOPE)
endfunction()

# Writes a header into the build's include/ingot as it is installed: without its parts that are marked
# NOT INSTALLED, and with includes that start with ingot/, so that they meet none of the user's own.
function(ingot_install_header header name component)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
  file(READ ${PROJECT_SOURCE_DIR}/${header} text)
  # CMake's patterns are greedy, so each end becomes a character that a pattern can stop at.
  string(ASCII 3 end)
  string(REPLACE "// END NOT INSTALLED\n" ${end} text "${text}")
  string(REGEX REPLACE "\n? *// BEGIN NOT INSTALLED[^${end}]*${end}" "" text "${text}")
  string(REPLACE "#include \"" "#include \"ingot/" text "${text}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/ingot/${name} CONTENT "@text@" @ONLY)
  get_filename_component(folder ingot/${name} DIRECTORY)
  install(FILES ${PROJECT_BINARY_DIR}/include/ingot/${name} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder}
          COMPONENT ${component})
endfunction()

# Sets `result` to the qualified names of the classes and functions that the headers declare. Those are the
# declarations that start in the first column.
function(ingot_declared_names result)
  set(names "")
  foreach(header ${ARGN})
    file(READ ${PROJECT_SOURCE_DIR}/${header} text)
    string(REGEX REPLACE "//[^\n]*|[][;]" "" text "${text}")  # Brackets and semicolons would upset a list.
    string(REGEX MATCH ".*\nnamespace (ingot::[a-z_:]+)" _ "${text}")  # Earlier ones only declare ahead.
    set(namespace ${CMAKE_MATCH_1})
    string(REGEX MATCHALL "\n(class|struct) [A-Za-z0-9]+[^\n]* {|\n[A-Za-z][^(\n]* [a-z0-9_]+\\(" found "${text}")
    list(TRANSFORM found REPLACE "^\n(class|struct) ([A-Za-z0-9]+).* {$" "${namespace}::\\2")
    list(TRANSFORM found REPLACE "^\n.* ([a-z0-9_]+)\\($" "${namespace}::\\1")
    list(APPEND names ${found})
  endforeach()
  list(REMOVE_DUPLICATES names)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# Makes a shared library export the C API and the given C++ functions, classes or namespaces, and nothing else.
function(ingot_export_only target)
  set(patterns "    ingot_*;\n")
  foreach(name ${ARGN})
    # Mangled, since there each word follows its length: 4load* matches no `load_more`.
    string(REPLACE "::" ";" words ${name})
    set(mangled "")
    foreach(word ${words})
      string(LENGTH ${word} length)
      string(APPEND mangled ${length}${word})
    endforeach()
    # Functions; constructors that are no templates; const methods; and what catching an exception needs.
    string(APPEND patterns "    _ZN${mangled}[!C]*; _ZN${mangled}C?[!I]*; _ZNK${mangled}*; _ZT[ISV]N${mangled}*;\n")
  endforeach()
  set(script ${PROJECT_BINARY_DIR}/${target}.exports)
  file(CONFIGURE OUTPUT ${script} CONTENT "{\n  global:\n@patterns@  local: *;\n};\n" @ONLY)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()
