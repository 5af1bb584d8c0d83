"""Speed, memory and accuracy compared with other tools. See docs/benchmarks.md."""
