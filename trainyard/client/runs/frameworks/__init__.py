"""Run -> job object. Pure functions, with one file for each framework."""
