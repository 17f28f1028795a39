add_library(simlink STATIC driver.c)
target_include_directories(simlink PUBLIC ${PROJECT_SOURCE_DIR}/sim)
target_link_libraries(simlink PUBLIC cuda_headers dl pthread)

# Builds libNAME.so.MAJOR. Like NVIDIA's libraries, it uses its soname as its symbols' version.
function(add_stand_in name major)
  add_library(sim${name} SHARED ${ARGN})
  target_link_libraries(sim${name} PRIVATE simlink)
  target_link_options(sim${name} PRIVATE -Wl,--default-symver -Wl,-Bsymbolic)
  set_target_properties(sim${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
endfunction()

add_stand_in(cudart 13 copy.c device.c error.c graph.c launch.c memory.c registry.c stream.c)
