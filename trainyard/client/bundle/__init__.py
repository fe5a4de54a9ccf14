"""One archive with all that a stack needs, for a site that reaches no mirror."""
