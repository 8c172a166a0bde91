"""A project on disk: its folders, its raw files, and the private state that outlives a build."""
