add_library(simlink STATIC driver.c)
target_include_directories(simlink PUBLIC ${PROJECT_SOURCE_DIR}/sim)
target_link_libraries(simlink PUBLIC cuda_headers dl pthread)

# Builds libNAME.so.SUFFIX. Like NVIDIA's libraries, it uses its soname as its symbols' version.
function(add_stand_in name suffix)
  string(REGEX MATCH "^[0-9]+" major ${suffix})
  set(target sim${name}${major})
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE simlink)
  target_link_options(${target} PRIVATE -Wl,--default-symver -Wl,-Bsymbolic)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${suffix}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
endfunction()

set(sources copy.c device.c error.c graph.c launch.c memory.c registry.c stream.c)
add_stand_in(cudart 13 ${sources})

# The runtimes of CUDA 11 and 12 have other structs and signatures, so each is compiled against its
# own headers. Those have to be downloaded, so only the target older_runtimes builds them.
add_custom_target(older_runtimes)
foreach(suffix 11.0 12)
  string(REGEX MATCH "^[0-9]+" major ${suffix})
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/include-${major})
  add_custom_command(OUTPUT ${headers}/cuda_runtime_api.h
                     COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/older-headers ${major} ${headers})
  add_stand_in(cudart ${suffix} ${sources} driver.c ${headers}/cuda_runtime_api.h)
  target_include_directories(simcudart${major} SYSTEM BEFORE PRIVATE ${headers})
  target_compile_definitions(simcudart${major} PRIVATE SIM_CUDA_MAJOR=${major})
  set_target_properties(simcudart${major} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(older_runtimes simcudart${major})
endforeach()
