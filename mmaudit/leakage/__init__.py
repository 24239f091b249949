"""Whether a benchmark is in a training set."""
