# The preloaded library records too, so this may use libc alone.
add_library(record STATIC record.c)
target_link_libraries(record PUBLIC common ledger pthread)
