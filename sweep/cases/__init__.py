"""What to run: the case, its text form, matrices, errata rules and file readers."""
