"""The interests task: name a history's interests, and cite the evidence."""
