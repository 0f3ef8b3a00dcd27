"""The effects of a treatment that was assigned at random."""
