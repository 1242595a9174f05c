"""Closeness by trees: homomorphism densities, and the tree distance."""
