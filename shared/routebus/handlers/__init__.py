"""What each request does, whether it comes over the bus or from the same process."""
