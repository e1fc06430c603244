"""`serve`: the database, machines' reports, the API and the pages. Every request passes `guard` before a route."""
