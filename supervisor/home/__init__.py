"""Session homes: what goes in one, and how it gets there without trusting what a seat left behind.

`staging` places the entries through `tree`. `skills` and `settings` decide their contents.
"""
