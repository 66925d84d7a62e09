"""Group findings into faults, and tell new faults from known ones."""
