"""The listener: metrics, health and the status page."""
