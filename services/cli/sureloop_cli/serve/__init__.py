"""Starting the services of a cluster, and migrating for them."""
