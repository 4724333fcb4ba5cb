"""Frozen records and the vocabulary that every other part shares."""
