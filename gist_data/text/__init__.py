"""What a text is about, as a vector or as phrases."""
