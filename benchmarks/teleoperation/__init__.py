"""A simulated hand on a leader: what docs/performance.md reports and the tests assert on."""
