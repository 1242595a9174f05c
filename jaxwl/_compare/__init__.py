"""Whether two collections of graphs come from one distribution, and how they differ."""
