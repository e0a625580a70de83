"""Which findings stop a commit: comments, baselines, allowlists and confidence."""
