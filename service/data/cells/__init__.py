"""The typing rules."""
