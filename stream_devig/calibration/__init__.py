"""Fitting the constants of the match in time to recorded matches."""
