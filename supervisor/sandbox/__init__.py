"""A seat's confinement.

`resolution` runs the `features` over a `builder` to make one `Reach`. A back end (see `backends`) is a package whose
`plan` turns that into plain data, and whose `entry` confines a process by it. `entry` modules import built-ins only.
"""
