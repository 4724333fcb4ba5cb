"""The ledger as Prometheus series. A scrape never causes an upstream request."""
