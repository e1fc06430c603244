"""Changing a running seat's grants. `keeper.holdings` has the state, and these do the work.

desk         takes the user's answers, and starts the tasks below
granter      a process with the planner's rules loaded, which decides a grant and mounts it (see `granter_process`)
asks         the pipe on which a seat asks
notices      telling the user through tmux and the desktop
ports        carrying granted ports across the seat's network namespace (with `seat_sockets`)
late_tokens  stand-ins for a login that is granted after the launch (with `late_gh`)
clipboard    reading an image from the user's clipboard, which `wayland` also offers as a display would
"""
