"""Many simulations at once: problems × policies × seeds, on processes or a cluster."""
