"""Submits an application to YARN and follows it. This runs on Python 3.7."""
