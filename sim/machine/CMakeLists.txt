file(STRINGS ${CUDA_INCLUDE}/cuda.h errors REGEX "^ +CUDA_ERROR_[A-Z_0-9]+ += +[0-9]+")
list(TRANSFORM errors REPLACE "^ +([A-Z_0-9]+) += +([0-9]+).*" "ERROR(\\1, \\2)\n")
list(JOIN errors "" errors)
file(CONFIGURE OUTPUT errors.inc CONTENT "${errors}")

add_library(simstate STATIC machine.c rule.c settings.c)
target_include_directories(simstate PUBLIC ${PROJECT_SOURCE_DIR}/sim ${CMAKE_CURRENT_BINARY_DIR})

# Preloaded into every program under simgpu, so it is never sanitized.
add_library(simmachine SHARED device_file.c present.c sockets.c machine.c)
set_target_properties(simmachine PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_include_directories(simmachine PRIVATE ${PROJECT_SOURCE_DIR}/sim)
target_compile_options(simmachine PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(simmachine PRIVATE -fno-sanitize=all)
