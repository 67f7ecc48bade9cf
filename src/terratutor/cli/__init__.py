"""Options, progress bars and exit codes."""
