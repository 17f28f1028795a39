# The heap's symbols come from the library that links this.
add_library(stage STATIC buffer.c footprint.c plan.c stage.c)
target_link_libraries(stage PUBLIC common)
