"""HTTP and JSON-RPC: small typed records or one typed failure. Knows no metric."""
