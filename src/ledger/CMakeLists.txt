# Linked into the preloaded library, so it may use libc alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ledger STATIC ${sources})
target_compile_definitions(ledger PUBLIC OVERSPILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(ledger PUBLIC common nvml record pthread)
