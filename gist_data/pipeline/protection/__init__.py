"""How a build protects users: by noise that is audited, or by a formal guarantee."""
