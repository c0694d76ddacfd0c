"""`graphetl sample`: new, unlabelled samples that are drawn the way a dataset's were."""
