"""One person's way into a team: granting it, revoking it, and the project that it gives."""
