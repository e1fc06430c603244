"""Deciding a seat's confinement. `supervisor.sandbox.entry` carries it out.

`resolution` turns terms into one `Reach`. Each back end in `backends` says what of it it cannot enforce, and turns the
rest into the plain data that a plan stores.
"""
