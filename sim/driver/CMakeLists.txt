# One set of objects is linked once for each driver version, exporting what that version has.
set(default 13.0)
set(versions 11.4 11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.5)
set_property(GLOBAL PROPERTY SIM_DRIVERS ${versions})

find_package(Python3 REQUIRED COMPONENTS Interpreter)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_custom_command(OUTPUT generated.stamp BYPRODUCTS forwarders.c table.c
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${CUDA_INCLUDE} . ${versions}
  COMMAND ${CMAKE_COMMAND} -E touch generated.stamp
  DEPENDS generate.py ${sources})
add_custom_target(simcuda_generated DEPENDS generated.stamp)

add_library(simcuda_objects OBJECT ${sources} forwarders.c table.c)
add_dependencies(simcuda_objects simcuda_generated)
set_source_files_properties(forwarders.c PROPERTIES COMPILE_OPTIONS -Wno-shadow)
target_link_libraries(simcuda_objects PRIVATE simstate cuda_headers)

foreach(version ${versions})
  if(version STREQUAL default)
    set(target simcuda)
    set(folder ${PROJECT_BINARY_DIR}/sim)
  else()
    set(target simcuda-${version})
    set(folder ${PROJECT_BINARY_DIR}/sim/cuda-${version})
  endif()
  add_library(${target} SHARED $<TARGET_OBJECTS:simcuda_objects>)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(${target} PRIVATE simstate)
  target_include_directories(${target} INTERFACE ${PROJECT_SOURCE_DIR}/sim)
  # -Bsymbolic: as in the real driver, an interposer never sees the driver call itself.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports-${version}.map)
endforeach()
