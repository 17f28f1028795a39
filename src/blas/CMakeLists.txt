add_library(blas OBJECT describe.c entries.c target.c)
target_link_libraries(blas PUBLIC stage driver)
target_link_options(blas INTERFACE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
