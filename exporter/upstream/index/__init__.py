"""The connectors index. No sample of its JSON is public, and every guess about it is in this folder.

The worst outcome is a quiet "0 accounts need reauth", so whatever could hide an account fails the read.
"""
