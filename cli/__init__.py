"""Commands and terminal output. Each command imports its work when it is called, so that `query` starts quickly."""
