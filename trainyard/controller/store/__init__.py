"""Keeps code, logs and files on the control host, and serves them over HTTP."""
