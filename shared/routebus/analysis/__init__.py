"""Reading a request: its terms, its clauses and what it wants done."""
