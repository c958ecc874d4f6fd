"""Reading a request once: its clauses, what each asks for, and the things that it mentions."""
