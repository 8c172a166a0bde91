"""Draws histories from fitted statistics. It cannot reach the log, the warehouse or any user."""
