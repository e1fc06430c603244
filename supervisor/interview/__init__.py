"""The settings interview: a seat proposes, and only the user's approval, given outside the seat, writes.

    seat: tools --> keeper: checks, stores in the inbox --> user's terminal: review shows the diff, then writes it

Everything in a seat, our MCP server included, is the model's to imitate, so nothing there is relied on.
"""
