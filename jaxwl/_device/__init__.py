"""Padded batches, sums and sorts over them, and the executor that runs them on the local devices."""
