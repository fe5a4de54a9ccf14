"""Builds programs and images from pinned packages, caches them for each user, and pushes images to registries."""
