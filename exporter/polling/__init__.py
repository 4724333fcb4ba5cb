"""When each read and probe runs."""
