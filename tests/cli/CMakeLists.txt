add_executable(signal_log signal_log.c)

add_executable(gpu_puppet gpu_puppet.c)
target_link_libraries(gpu_puppet PRIVATE puppet cuda_headers simcuda)

add_library(lost_launch MODULE lost_launch.c)
target_link_options(lost_launch PRIVATE -Wl,--no-as-needed)
target_link_libraries(lost_launch PRIVATE cuda_headers simcuda)
add_library(untimely_fg MODULE untimely_fg.c)
