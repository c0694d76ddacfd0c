"""One graph column as a PyG, DGL or PGL graph. Each adapter's module imports its framework.

In each, `x` and `edge_attr` hold the chosen features side by side in float32, `y` is the `label` column, and
`root_index` has the roots' rows. Features and columns are also there under their own names, in their own types.
"""
