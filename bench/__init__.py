"""The benchmarks. Each module with a `main() -> bool` is one; see README.md here."""
