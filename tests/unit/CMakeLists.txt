# add_unit_test(NAME TARGET...): test_NAME.c is a cmocka program that tests those targets.
function(add_unit_test name)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE cmocka ${ARGN})
  add_test(NAME unit.${name} COMMAND test_${name})
  set_tests_properties(unit.${name} PROPERTIES TIMEOUT 60)
endfunction()

add_unit_test(hash_map base)
add_unit_test(policy placement)
add_unit_test(policy_starts placement)
add_unit_test(record report)
add_unit_test(stage_plan stage)
add_unit_test(text base)
