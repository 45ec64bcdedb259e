"""The side-by-side benchmarks that `scripts/bench/run` starts. docs/performance.md gives the method."""
