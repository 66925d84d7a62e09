"""Confirm a new fault, shrink it, find its exposure and try other versions, with nobody watching."""
