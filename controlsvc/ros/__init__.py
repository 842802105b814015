"""A bridge to ROS 2 that needs no ROS, as a client of the daemon. See docs/reference/ros.md."""
