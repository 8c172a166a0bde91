"""A profiler answers questions about histories. It is a chat model, a function, a file or a baseline."""
