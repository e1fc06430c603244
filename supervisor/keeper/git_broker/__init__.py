"""Fetching, pushing and signing for a seat, with keys that stay outside it.

    door        in the service: checks the grant, and starts a process for the request
    request     that process: finds the remote or the key among those that the launch recorded
    scratch     an empty repository with only the user's own settings, in which their programs run

Nothing here opens the seat's repository. It gets streams, and passes on only what it has checked.
"""
