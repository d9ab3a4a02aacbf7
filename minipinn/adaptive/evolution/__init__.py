"""What time adds: windows, the growth of errors, and uniqueness. Start at windows.py."""
