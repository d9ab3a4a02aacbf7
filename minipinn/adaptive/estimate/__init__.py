"""How large is the error of one fit, and where does it come from? Start at estimate.py."""
