"""The benchmarks of docs/operations/performance.md."""
