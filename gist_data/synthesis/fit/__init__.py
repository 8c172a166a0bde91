"""Reads real users and gives the statistics that histories are drawn from."""
