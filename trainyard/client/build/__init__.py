"""Programs and images, built from pinned packages and cached for each user."""
