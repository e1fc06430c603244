"""The Seatbelt back end, for macOS."""
