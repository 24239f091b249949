"""A local page for accepting and rejecting a run's findings."""
