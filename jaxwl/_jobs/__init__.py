"""Jobs too large for memory or for one machine: cut into shards, run here or on a cluster, and resumable."""
