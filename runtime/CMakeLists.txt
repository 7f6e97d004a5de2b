ingot_folder(runtime Threads::Threads ${CMAKE_DL_LIBS})
#Header - only, so that a deployed program needs no libfmt.
    target_link_libraries(ingot_runtime_static PRIVATE fmt::fmt - header - only)
