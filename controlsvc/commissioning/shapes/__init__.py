"""Collision shapes from the geometry of a robot's description. See docs/reference/collisions.md."""
