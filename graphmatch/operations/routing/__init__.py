"""Routes. A chosen route becomes ordinary resource requests, which the one search matches."""
