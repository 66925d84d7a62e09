"""A run's faults in words, and the draft and catalogue entry of each new one."""
