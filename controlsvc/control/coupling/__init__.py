"""A leader and its follower: position goes forward, and force comes back."""
