"""What can be done to one `Signal`. Each function returns another, and computes nothing until that is read."""
