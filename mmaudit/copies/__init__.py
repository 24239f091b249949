"""Finding a benchmark's images and questions in a training set.

Only `options` is light enough to import at start-up.
"""
