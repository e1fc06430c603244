"""The Landlock back end, for Linux where bubblewrap cannot run."""
