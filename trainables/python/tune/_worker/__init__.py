"""What runs in a worker process: its loop, an attempt, and the `Trial` that a trainable sees."""
