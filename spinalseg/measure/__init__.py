"""Measures of a mask, of change between two visits, and of agreement with a reference. See docs/measures.md."""
