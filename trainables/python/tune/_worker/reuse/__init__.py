"""What makes a worker's hundredth trial equal its first."""
