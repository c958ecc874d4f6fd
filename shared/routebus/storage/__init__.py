"""Write-once key-value stores, under both the registry and the ledger of calls."""
