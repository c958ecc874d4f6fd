"""What an import refuses. Each bound is well above the largest public API descriptions."""

MAX_BYTES = 64 * 2**20
"""A document with the files that it refers to, and also the spec made from them."""

MAX_VALUES = 5_000_000
MAX_ALIASED_VALUES = 1_000_000
MAX_DEPTH = 100
MAX_DOCUMENTS = 5_000
MAX_ENDPOINTS = 50_000
MAX_MCP_PAGES = 1_000
MAX_PATTERN_LENGTH = 5_000
MAX_REDIRECTS = 5
MAX_RESOURCE_ROUTES = 200
MAX_WARNINGS = 20
