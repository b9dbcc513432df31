"""Which tools exist just now, and which are switched off."""
