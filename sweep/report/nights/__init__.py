"""What the nightly job says of a night, and of all its nights."""
