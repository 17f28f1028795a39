file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(policy STATIC ${sources})
target_include_directories(policy PUBLIC ${PROJECT_SOURCE_DIR}/src)
