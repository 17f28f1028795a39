# Shared by the library and the command, so it may use libc alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(common STATIC ${sources})
target_include_directories(common PUBLIC ${PROJECT_SOURCE_DIR}/src)
