add_library(driver STATIC driver.c transfer.c)
target_link_libraries(driver PUBLIC common ${CMAKE_DL_LIBS} pthread)
