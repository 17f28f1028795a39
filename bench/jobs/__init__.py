"""The programs that the benchmarks run. None of them knows of overspill."""
