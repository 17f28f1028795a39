add_unit_test(policy policy)
add_unit_test(policy_starts policy)
