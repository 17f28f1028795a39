add_library(simnvml SHARED nvlink.c nvml.c)
set_target_properties(simnvml PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_link_libraries(simnvml PRIVATE simstate)
target_link_options(simnvml PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
