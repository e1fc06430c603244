"""Reading and writing files. Of the supervisor it imports only `base`.

`recorder` notes what a plan was decided on, `atomic` writes files whole, and `state` serves the state directory.
"""
