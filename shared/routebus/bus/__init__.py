"""Requests and queues on NATS: asking, serving, the work queue and the decision queues."""
