"""Exact δW and δP on colour classes. Nothing here imports JAX."""
