add_executable(fuzz_explain fuzz.c replay.c)
target_link_libraries(fuzz_explain PRIVATE explain)
