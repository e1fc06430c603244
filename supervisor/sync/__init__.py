"""`config pull` and `config push`: the login, the client, and the merge into this machine's files."""
