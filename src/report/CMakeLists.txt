file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(report STATIC ${sources})
target_link_libraries(report PUBLIC common jansson m)

# The style sheet goes into the command as the bytes of an array.
file(READ page.css hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(CONFIGURE OUTPUT page_css.inc CONTENT "${bytes}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css)
target_include_directories(report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
