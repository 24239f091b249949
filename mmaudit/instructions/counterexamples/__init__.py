"""Real images in which an object appears without its usual partner."""
