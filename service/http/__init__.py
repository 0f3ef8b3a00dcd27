"""Request bodies, negotiation, and running a request's work."""
