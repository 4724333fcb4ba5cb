"""Causes, findings and advice, worked out from the ledger. Each sentence is written once."""
