# One target for each folder. docs/internals.md describes the layers.
include_directories(.)

# add_folder(TARGET FOLDER KIND BELOW...): BELOW are the targets that it calls.
function(add_folder target folder kind)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.S)
  add_library(${target} ${kind} ${sources})
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC ${ARGN})
  if(folder MATCHES "^lib/")
    # The library is preloaded, so its thread-local variables can have the fast model.
    target_compile_options(${target} PRIVATE -ftls-model=initial-exec)
  endif()
endfunction()

# What the command and the library share. It may use libc alone.
add_folder(base base STATIC pthread)
add_folder(job job/* STATIC base ${CMAKE_DL_LIBS})
target_compile_definitions(job PUBLIC OVERSPILL_VERSION="${PROJECT_VERSION}")

# What is loaded into the user's process. It may use libc alone.
add_folder(process lib/process STATIC job)
add_folder(placement lib/pure/placement STATIC base)
add_folder(driver lib/cuda/driver STATIC base ${CMAKE_DL_LIBS})
add_folder(probe lib/cuda/probe STATIC driver)
add_folder(sync lib/cuda/sync STATIC driver)
add_folder(store lib/cuda/store STATIC sync probe placement process alloc)
add_folder(move lib/cuda/move STATIC store)
add_folder(alloc lib/cuda/alloc STATIC move)
add_folder(emulate lib/cuda/emulate STATIC alloc)
add_folder(stage lib/cuda/stage STATIC alloc)
add_folder(cublas_hooks lib/cuda/hooks/cublas OBJECT stage)
add_folder(vulkan_layer lib/vulkan OBJECT process vulkan_headers)
configure_file(lib/vulkan/overspill.json
               ${PROJECT_BINARY_DIR}/lib/vulkan/implicit_layer.d/overspill.json COPYONLY)
add_folder(overspill_library lib/cuda/hooks SHARED vulkan_layer cublas_hooks emulate)
set_target_properties(overspill_library PROPERTIES
  OUTPUT_NAME overspill LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Our look-ups must give our own hooks, whoever else exports those names.
target_link_options(overspill_library PRIVATE -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/lib/cuda/hooks/cublas/versions.map)

# The command looks for the PyTorch layer beside the library.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/layer ${PROJECT_BINARY_DIR}/lib/python SYMBOLIC)

# The library looks for its helper program in its own folder.
add_executable(overspill_selftest selftest/main.c)
set_target_properties(overspill_selftest PROPERTIES
  OUTPUT_NAME overspill-selftest RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(overspill_selftest PRIVATE probe)
add_dependencies(overspill_library overspill_selftest)

# The command.
add_folder(common cli/common STATIC job jansson)
add_folder(explain cli/explain STATIC common pcre2-8 m)
add_folder(report cli/report STATIC common m)
add_folder(top cli/top STATIC common ncursesw)
add_folder(jupyter cli/jupyter STATIC common)
add_folder(run cli/run STATIC explain)
add_folder(doctor cli/doctor STATIC run)
add_executable(overspill cli/main.c)
target_link_libraries(overspill PRIVATE doctor report top jupyter)
set_target_properties(overspill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The report's style sheet goes into the command as the bytes of an array.
file(READ cli/report/page.css hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(CONFIGURE OUTPUT page_css.inc CONTENT "${bytes}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cli/report/page.css)
target_include_directories(report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
