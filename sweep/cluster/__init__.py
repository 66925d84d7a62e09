"""Running a sweep: Ray, one station a GPU, worker processes, scheduling and recovery."""
