get_property(versions GLOBAL PROPERTY SIM_DRIVERS)
list(JOIN versions ", " versions)

add_executable(simgpu main.c keeper.c)
set_target_properties(simgpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(simgpu PRIVATE simstate)
target_compile_definitions(simgpu PRIVATE DEFAULT_DRIVER=13000 DRIVERS="${versions}")
