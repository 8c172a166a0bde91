"""Measures users. Every figure is a sum in which each user has a bounded part, plus noise."""
