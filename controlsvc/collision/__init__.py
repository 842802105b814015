"""The robot's shape, and how far its parts are from each other and from what is around them."""
