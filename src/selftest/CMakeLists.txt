# The library looks for its helper program in its own folder.
add_executable(overspill_selftest main.c)
set_target_properties(overspill_selftest PROPERTIES
  OUTPUT_NAME overspill-selftest RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(overspill_selftest PRIVATE probe)
add_dependencies(overspill_library overspill_selftest)
