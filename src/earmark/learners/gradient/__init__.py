"""Training a network by a method: the one loop."""
