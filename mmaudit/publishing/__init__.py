"""Taking a run's dataset to where people use it: the Hub, and evaluation harnesses."""
