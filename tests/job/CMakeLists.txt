add_library(puppet STATIC puppet.c)
target_include_directories(puppet PUBLIC .)

add_executable(ledger_puppet ledger_puppet.c)
target_link_libraries(ledger_puppet PRIVATE puppet process)

add_library(second_copy MODULE second_copy.c)
target_link_libraries(second_copy PRIVATE process)

add_library(fake_machine MODULE fake_machine.c)
add_library(frozen_clock MODULE frozen_clock.c)
