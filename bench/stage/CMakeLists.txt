add_executable(bench_stage_calls calls.c)
target_link_libraries(bench_stage_calls PRIVATE simcublas_headers ${CMAKE_DL_LIBS})
set_target_properties(bench_stage_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
