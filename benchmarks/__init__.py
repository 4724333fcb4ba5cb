"""`make bench` and `make soak`. docs/performance.md has the method and the figures."""
