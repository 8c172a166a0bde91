"""A project's standing models, scored on release after release, and whether they got worse."""
