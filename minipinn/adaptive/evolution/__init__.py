"""What time adds: the growth of errors, and whether the solution is the only one."""
