"""Routebus turns a request in plain words into a typed, checked call on the right tool."""
