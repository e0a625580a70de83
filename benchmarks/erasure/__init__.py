"""Whether `erase` passes its gate on models of several kinds, at what cost, and how well."""
