"""The paper's other notions of closeness: graphons, tree densities, the tree distance and k-WL."""
