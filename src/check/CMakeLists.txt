# overspill-check and train.py, which `overspill doctor --full` finds beside the library.
file(GLOB sources CONFIGURE_DEPENDS common/*.c)
add_library(check_common STATIC ${sources})
target_link_libraries(check_common PUBLIC base ${CMAKE_DL_LIBS})

# The kernels go into it as the bytes of an array.
set(ptx ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ptx)
file(READ ${ptx} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(CONFIGURE OUTPUT kernels_ptx.inc CONTENT "${bytes}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ptx})
target_include_directories(check_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.c experiments/*.c mechanisms/*.c)
add_executable(overspill_check ${sources})
target_link_libraries(overspill_check PRIVATE check_common job)
set_target_properties(overspill_check PROPERTIES
  OUTPUT_NAME overspill-check RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
configure_file(train.py ${PROJECT_BINARY_DIR}/lib/train.py COPYONLY)
