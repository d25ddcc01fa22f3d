"""What the other packages share, and no reader imports."""
