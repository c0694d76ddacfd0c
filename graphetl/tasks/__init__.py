"""From a table of rows to samples: levels, labels, splits, negatives, and what a sample may see."""
