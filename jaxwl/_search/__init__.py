"""Similarity search under δW, and duplicates."""
