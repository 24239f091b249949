"""Building benchmarks that cannot be passed without looking, and scoring answers to them."""
