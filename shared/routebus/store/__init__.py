"""Where state is kept: the NATS connection, JetStream retries, SQLite, and write-once stores on both."""
