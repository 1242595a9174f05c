"""What every layer shares: errors, stored files, progress, threads and Numba's set-up."""
