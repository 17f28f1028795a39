file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(explain STATIC ${sources})
target_link_libraries(explain PUBLIC common ledger jansson pcre2-8 m)
