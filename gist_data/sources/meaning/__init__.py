"""What a log's rows and columns mean, once their bytes are read."""
