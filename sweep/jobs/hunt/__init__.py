"""A search for faults that is guided by the kernels which its cases reach."""
