"""The governed config on this machine: finding, reading and writing its files, trust, and the two launch steps."""
