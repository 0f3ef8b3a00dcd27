"""Trials against a server on loopback. Each starts its own server, and stops by itself."""
