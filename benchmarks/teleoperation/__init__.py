"""A simulated hand on a leader: what docs/teleoperation.md reports and the tests assert on."""
