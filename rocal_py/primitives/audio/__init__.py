"""What can be done to one `Signal`. A function returns another, and computes nothing until that is read."""
