"""The bubblewrap back end: mount, user and network namespaces, with Landlock's scopes on top."""
