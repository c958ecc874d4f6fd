"""The Routebus services and the command line above them."""
