"""The command line: one module for each subcommand. Subcommands import their dependencies lazily, for fast startup."""
