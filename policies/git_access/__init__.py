"""The rules by which the keeper fetches, pushes and signs for a seat. Nothing here reads a file or runs a program."""
