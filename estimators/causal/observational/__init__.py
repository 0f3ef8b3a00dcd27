"""The effect of a treatment that was not assigned at random, given the covariates that drove it."""
