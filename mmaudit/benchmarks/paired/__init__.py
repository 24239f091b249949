"""Building a paired benchmark, in MMVP's layout, from reviewed blind pairs."""
