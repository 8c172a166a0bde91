"""What `init` guesses. A name only suggests a meaning: the values must bear it out."""
