"""The gateway: who is calling, and AG-UI in and out. It holds no state."""
