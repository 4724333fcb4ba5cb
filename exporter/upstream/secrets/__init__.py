"""Secrets from every kind of source. No error from here holds any part of one."""
