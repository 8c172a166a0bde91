"""The probes task: a topic is planted with just enough support, and that support is then broken in one way."""
