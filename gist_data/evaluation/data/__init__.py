"""What is evaluated: histories, their items and their labels."""
