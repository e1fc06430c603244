"""The audit log: what a record holds, and writing one. The sink itself is in the hand-off."""
