"""Evidence for the promises: a deterministic simulation, chaos on real servers, and their checker."""
