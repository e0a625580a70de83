"""Adapters on disk: manifests, the release store, reports and exports."""
