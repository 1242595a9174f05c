"""The members of ensembles: pure Flax modules over packed batches. They know nothing of files or devices."""
