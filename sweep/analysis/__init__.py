"""Comparison and history, as pure functions over rows."""
