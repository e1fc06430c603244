"""Staged session homes: what goes in one, and how it gets there without trusting what a seat left behind."""
