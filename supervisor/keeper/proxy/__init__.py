"""The keeper's HTTP proxy: the only way out of a limited network, and where stand-ins become real tokens.

server      takes a seat's connections and judges them
upstream    reaches a host, directly or through the user's own proxy
plain       forwards one http:// request
tokens      the real values, and the ends of TLS for their hosts (with `authority` and `tls`)
exchange    carries requests to such a host, and their answers back (with `masking`, `ranges` and `websocket`)
"""
