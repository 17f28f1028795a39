add_unit_test(map heap)
