"""From stored runs to leaderboards. Nothing here knows one task from another."""
