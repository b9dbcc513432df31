"""Real Sureloop processes, and a strict AG-UI client to drive them."""
