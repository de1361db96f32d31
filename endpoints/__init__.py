"""Calling a model: the client, its transport, providers' faults and replies."""
