"""Reading and writing files: the recorder and atomic writes. Imports only `policies` and `base`."""
