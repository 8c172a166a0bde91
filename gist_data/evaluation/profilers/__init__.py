"""What answers for a history: a chat model, a function or a file, and what each is shown."""
