"""Passwords in sentences: how many the scan finds, and what that costs in false findings."""
