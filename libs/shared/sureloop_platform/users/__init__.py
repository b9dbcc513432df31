"""Users across their threads: their ids and tenants, their accounts, and their quotas."""
