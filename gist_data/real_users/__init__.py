"""All that shows real users' histories to a model or a profiler. What it keeps stays in the private folder."""
