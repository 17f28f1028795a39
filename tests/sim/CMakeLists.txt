file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(sim_cases ${sources})
target_link_libraries(sim_cases PRIVATE simcuda cuda_headers)
