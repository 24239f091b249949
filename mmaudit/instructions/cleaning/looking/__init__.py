"""The second check: models look at the images."""
