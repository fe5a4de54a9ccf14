"""Runs from the client's side: declaring, submitting, following and ending them."""
