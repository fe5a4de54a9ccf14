"""Reaching the hosts over SSH, directly or through a jump host."""
