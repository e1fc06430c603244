"""The capability index: the skills, agents, commands, tools, servers and conventions of a workspace and a user."""
