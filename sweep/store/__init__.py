"""Runs on disk or in an object store: writing, listing and SQL."""
