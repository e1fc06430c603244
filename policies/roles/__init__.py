"""The models of rosters, roles, requests and the host config, and the text that tells a model its role.

`supervisor.roles` finds their files and builds bundles from them.
"""
