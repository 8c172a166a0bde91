"""The future task, after HORIZON: find what a history likes next, by queries or a ranking. It needs no judge."""
