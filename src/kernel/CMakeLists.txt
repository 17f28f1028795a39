add_library(kernel STATIC kernel.c interpreter.c)
target_link_libraries(kernel PUBLIC common PRIVATE jansson)
