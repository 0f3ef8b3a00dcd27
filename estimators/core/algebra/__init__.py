"""Column views, the QR factor, rank, least squares and the absorption of effects."""
