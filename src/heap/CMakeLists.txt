file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(heap STATIC ${sources})
target_link_libraries(heap PUBLIC driver ledger policy trial)
# The library is preloaded, so its thread-local variables can have the fast model.
target_compile_options(heap PUBLIC -ftls-model=initial-exec)
