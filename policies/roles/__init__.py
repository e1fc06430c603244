"""Rosters, roles, requests and the host config that chooses among them."""
