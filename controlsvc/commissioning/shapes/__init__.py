"""Collision shapes from the geometry of a robot's description. See docs/shapes.md."""
