"""The Seatbelt back end, for macOS.

plan       what it can hold, and the profile's rules for paths and hosts
services   the rest of the profile: processes, devices and the system's services
language   the few forms of the profile's language that the plan and the entry both write
entry      the seat's temporary directories and proxy port, and the `sandbox-exec` command
"""
