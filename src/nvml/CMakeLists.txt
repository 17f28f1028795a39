# Linked into the preloaded library, so it may use libc alone.
add_library(nvml STATIC nvml.c visible.c)
target_link_libraries(nvml PUBLIC common ${CMAKE_DL_LIBS})
