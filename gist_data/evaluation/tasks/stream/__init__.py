"""The stream task: a profile is updated step by step, from its own last state and the new events alone."""
