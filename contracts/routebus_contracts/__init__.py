"""What Routebus stores and sends: specs, messages, events, subjects and their codec."""
