file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(overspill ${sources})
target_link_libraries(overspill PRIVATE ledger explain report kernel jansson ncursesw)
set_target_properties(overspill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
