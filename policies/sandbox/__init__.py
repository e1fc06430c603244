"""What a seat may reach: the grants, the terms that everyone's say adds up to, and the resolved `Reach`."""
