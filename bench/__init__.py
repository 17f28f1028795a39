"""The benchmarks. Each module with a `main() -> bool` is one; see docs/performance.md."""
