"""How the scripted model plays each provider: its addresses, wire formats and rules."""
