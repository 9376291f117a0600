"""What the driver and the worker both use."""
