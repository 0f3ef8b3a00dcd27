"""Maximum likelihood: families, index models, separation, and the LR and LM tests."""
