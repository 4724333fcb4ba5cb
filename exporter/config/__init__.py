"""From files and the environment to validated settings, principals and credentials."""
