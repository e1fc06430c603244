"""`serve`: the database, the API and the web pages. Every request passes `guard` before it reaches a route."""
