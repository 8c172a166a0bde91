"""The future task, after HORIZON: write queries that retrieve what a history likes next. It needs no judge."""
