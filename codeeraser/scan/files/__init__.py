"""Listing and reading what there is to scan: on disk, in git, and in Git LFS."""
