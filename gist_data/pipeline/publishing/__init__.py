"""Turns a finished build into a release and its private record."""
