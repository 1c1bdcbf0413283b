"""What entries run on: this Python, its packages, and our own library."""
