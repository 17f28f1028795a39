file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
add_library(overspill_library SHARED ${sources})
set_target_properties(overspill_library PROPERTIES
  OUTPUT_NAME overspill LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(overspill_library PRIVATE blas stage heap)
add_dependencies(overspill_library overspill_selftest)
# Our look-ups must give our own hooks, whoever else exports those names.
target_link_options(overspill_library PRIVATE -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,--no-undefined)
