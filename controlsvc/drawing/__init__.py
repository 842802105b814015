"""The robot as ROS's tools draw it: a URDF, the positions of its joints, and transforms."""

from controlsvc.drawing.drawing import Drawing

__all__ = ["Drawing"]
