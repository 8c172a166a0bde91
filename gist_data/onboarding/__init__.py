"""A team's first steps: `init` guesses a config from the log, and `preview` shows what a build would make of it."""
