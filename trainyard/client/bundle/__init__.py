"""Bundles: one archive with everything that a stack needs, for machines that reach no mirror."""
