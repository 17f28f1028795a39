add_executable(ledger_cost ledger_cost.c)
target_link_libraries(ledger_cost PRIVATE process)
set_target_properties(ledger_cost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
