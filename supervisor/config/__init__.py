"""The `.oxagen` config on this machine: its files, writes, trust, proposals, panel and capability index."""
