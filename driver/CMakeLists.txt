ingot_folder(driver ingot::codegen ingot::frontend ingot::plan)
target_link_options(ingot_driver_static INTERFACE LINKER:--build-id=sha1)  # For the keys of the cache.

find_package(nlohmann_json REQUIRED)
target_link_libraries(ingot_driver_static PRIVATE nlohmann_json::nlohmann_json)

# The profile's page, with its style sheet and script inside, as a C++ string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.html report/page.css report/page.js)
file(READ report/page.css PAGE_STYLE)
file(READ report/page.js PAGE_SCRIPT)
file(READ report/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT generated/profile_page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
set_source_files_properties(report/profile_formats.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
