"""What the LeRobot plug-in does, apart from LeRobot itself, so that it is tested without it."""
