"""What is kept on disk: files, caches and the key."""
