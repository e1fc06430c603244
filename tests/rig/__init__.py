"""Runs the installed commands and the real harnesses offline, in a throwaway home."""
