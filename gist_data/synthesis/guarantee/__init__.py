"""Fits with user-level differential privacy. Only sums that pass through `Noise` leave this package."""
