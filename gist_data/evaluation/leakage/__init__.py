"""Tests whether a model has memorised a release."""
