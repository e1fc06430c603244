"""Whom a record is about."""

import os
import pwd


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # containers run under ids that have no name
        return str(os.geteuid())
