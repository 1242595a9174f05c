"""Figures from Böker, Levie, Huang, Villar and Morris (NeurIPS 2023), in the order of SETS."""

SETS = ("MUTAG", "IMDB-BINARY", "IMDB-MULTI", "NCI1", "PROTEINS", "REDDIT-BINARY")

# The aggregation and the width behind each table of accuracies.
TABLES = {1: ("normalized", 512), 3: ("normalized", 128), 4: ("sum", 128), 5: ("mean", 512)}

ACCURACY = {
    (1, "gin", "trained"): (79.01, 69.96, 46.29, 78.61, 73.51, 89.73),
    (1, "gin", "untrained"): (82.56, 70.70, 47.59, 77.82, 73.45, 82.32),
    (1, "graphconv", "trained"): (81.62, 59.14, 38.75, 63.28, 71.49, 82.40),
    (1, "graphconv", "untrained"): (78.03, 65.77, 43.29, 62.36, 71.83, 77.15),
    (3, "gin", "trained"): (78.80, 69.76, 45.63, 78.80, 73.11, 84.15),
    (3, "gin", "untrained"): (78.34, 70.31, 46.75, 71.86, 73.17, 78.80),
    (3, "graphconv", "trained"): (81.96, 67.69, 44.71, 64.06, 71.37, 81.90),
    (3, "graphconv", "untrained"): (66.75, 62.33, 42.54, 62.31, 71.51, 74.09),
    (4, "gin", "trained"): (80.99, 69.06, 44.59, 76.91, 72.72, 80.33),
    (4, "gin", "untrained"): (81.78, 69.44, 47.53, 77.59, 70.23, 83.22),
    (4, "graphconv", "trained"): (70.74, 57.39, 35.89, 56.89, 63.60, 54.82),
    (4, "graphconv", "untrained"): (71.35, 52.06, 33.31, 57.12, 68.19, 52.45),
    (5, "gin", "trained"): (74.63, 49.48, 33.70, 73.74, 71.53, 50.04),
    (5, "gin", "untrained"): (72.46, 49.18, 33.03, 77.16, 70.33, 49.90),
    (5, "graphconv", "trained"): (65.87, 49.32, 33.15, 54.39, 66.76, 49.68),
    (5, "graphconv", "untrained"): (63.30, 48.80, 32.51, 55.84, 70.73, 49.39),
}

# Table 2, on an RTX A5000.
EPOCH_MILLISECONDS = {
    ("gin", "trained"): (17.09, 101.23, 148.09, 321.52, 90.31, 291.41),
    ("gin", "untrained"): (9.17, 65.09, 98.49, 180.54, 48.52, 210.29),
    ("graphconv", "trained"): (12.02, 80.59, 118.28, 226.31, 65.01, 228.08),
    ("graphconv", "untrained"): (8.08, 64.44, 95.41, 163.08, 45.95, 185.76),
}

# Table 6, by depth.
NEAREST_NEIGHBOR = {
    3: {"MUTAG": 87.89, "IMDB-BINARY": 66.50},
    "stable": {"MUTAG": 86.32, "IMDB-BINARY": 66.60},
}
