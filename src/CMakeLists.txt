# One target for each folder. docs/internals.md describes the layers, and
# scripts/check_layers.py holds the code to them.
include_directories(.)
# The library is preloaded, so its thread-local variables can have the fast model.
add_compile_options(-ftls-model=initial-exec)

# add_folder(TARGET FOLDER KIND BELOW...): BELOW are the targets that it calls.
function(add_folder target folder kind)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.S)
  add_library(${target} ${kind} ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC ${ARGN})
endfunction()

# What the command and the library share. It may use libc alone.
add_folder(base base STATIC pthread)
add_folder(job job/* STATIC base ${CMAKE_DL_LIBS})
target_compile_definitions(job PUBLIC OVERSPILL_VERSION="${PROJECT_VERSION}")

add_parts(*)
