"""The plants of a robot on a rolling base, whose joints are those of `driven_robot`."""
