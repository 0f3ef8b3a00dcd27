"""From a fit to its result: predictions, margins and the tables."""
