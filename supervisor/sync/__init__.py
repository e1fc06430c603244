"""A machine's side of the server: the login, the client, pulls and pushes, the org's packages, and reports."""
