ingot_folder(runtime Threads::Threads ${CMAKE_DL_LIBS})
# Header-only, so that a deployed program needs no libfmt.
target_link_libraries(ingot_runtime_static PRIVATE fmt::fmt-header-only)
# Unlike the compiler's code, this runs during every inference.
target_compile_options(ingot_runtime_static PRIVATE $<$<CONFIG:Release>:-O2>)
