add_executable(fuzz_report fuzz.c ../explain/replay.c)
target_link_libraries(fuzz_report PRIVATE report)
