"""Prediction from frozen embeddings: a linear readout, its cross-validation, and scikit-learn estimators."""
