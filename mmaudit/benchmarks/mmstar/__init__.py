"""MMStar: multiple-choice questions that text alone does not solve."""
