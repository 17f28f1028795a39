# Questions to a real driver; plan.py lists them. They run without overspill.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "launch_counter\\.c$")
add_executable(experiment ${sources})
target_link_libraries(experiment PRIVATE kit simcuda)
target_link_options(experiment PRIVATE LINKER:-z,lazy)

# Its dlsym has to end in a jump, which takes an optimised build with no sanitizer.
add_library(launch_counter MODULE launch_counter.c)
target_link_libraries(launch_counter PRIVATE cuda_headers dl)
target_compile_options(launch_counter PRIVATE -O2 -fno-sanitize=all)
target_link_options(launch_counter PRIVATE -fno-sanitize=all)
