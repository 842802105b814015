"""A robot in a MuJoCo scene, with links that collide and fingers that grip."""

from .truth import Body, Contact, Scene

__all__ = ["Body", "Contact", "Scene"]
