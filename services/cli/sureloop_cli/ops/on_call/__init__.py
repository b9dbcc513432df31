"""The commands for whoever is on call. They read the platform's database, and need no service to be up."""
