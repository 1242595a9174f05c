"""Ensembles: packing graphs, running frozen members on devices, and comparing the rows."""
