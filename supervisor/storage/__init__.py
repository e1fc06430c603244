"""Reading and writing files: the recorder, atomic writes and locks. Imports only `policies` and the hand-off."""
