add_library(trial STATIC spawn.c trial.c)
target_link_libraries(trial PUBLIC driver)

# The library looks for its helper in its own folder.
add_executable(overspill_selftest main.c)
set_target_properties(overspill_selftest PROPERTIES
  OUTPUT_NAME overspill-selftest RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(overspill_selftest PRIVATE trial)
