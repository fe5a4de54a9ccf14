"""The client's side of runs: declaring, rendering, submitting, waiting for and stopping them."""
